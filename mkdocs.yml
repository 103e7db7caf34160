site_name: evsim
site_description: Agent-based models in continuous time, and what time steps do to them

# The site makes no outside requests. Web fonts would, and so would a repo_url.
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.sections]

use_directory_urls: false  # So that the pages also open from a folder.
hooks: [docs/hooks.py]
watch: [README.md, evsim]
exclude_docs: |
  /hooks.py
  __pycache__/

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets:
      base_path: !relative $config_dir
      check_paths: true
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: public
            members_order: alphabetical
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_docstring_modules: false
            show_if_no_docstring: true
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Course:
      - course/index.md
      - course/steps.md
      - course/occupancy.md
      - course/busy.md
      - course/effects.md
      - course/ties.md
      - course/rates.md
      - course/step_size.md
      - course/schedules.md
      - course/priority.md
      - course/replications.md
  - Coming from:
      - Mesa: from-mesa.md
      - NetLogo: from-netlogo.md
      - SimPy: from-simpy.md
  - Guides:
      - service.md
      - pathways.md
      - statistics.md
      - targets.md
      - changes.md
      - ioda.md
      - ioda-files.md
      - activity-graphs.md
      - contexts.md
      - viewing.md
      - notebooks.md
      - artefacts.md
      - comparing.md
      - set-ups.md
      - audit.md
      - sweeps.md
      - run-folders.md
      - checkpoints.md
      - compiled.md
  - Bodies:
      - bodies.md
      - perception.md
      - ground.md
      - crowds.md
      - roads.md
      - maps.md
      - frames.md
      - processes.md
  - Reference:
      - semantics.md
      - reference.md
      - api.md
      - command-line.md
      - scenarios.md
      - experiments.md
      - performance.md
      - architecture.md
