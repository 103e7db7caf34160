site_name: evsim
site_description: Agent-based models in continuous time, and what time steps do to them

# The site makes no outside requests. Web fonts would, and so would a repo_url.
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]

use_directory_urls: false  # So that the pages also open from a folder.
hooks: [docs/hooks.py]
extra:
  polyfills: [search/worker.js]  # The hooks write it.
watch: [README.md]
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

nav:
  - Home: index.md
  - Learn:
      - tutorial.md
      - scenarios.md
      - experiments.md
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
      - From other tools:
          - from-mesa.md
          - from-netlogo.md
          - from-simpy.md
  - Model:
      - Services:
          - service.md
          - pathways.md
      - Agents:
          - targets.md
          - changes.md
          - ioda.md
          - ioda-files.md
          - activity-graphs.md
          - contexts.md
      - Crowds and traffic:
          - bodies.md
          - perception.md
          - ground.md
          - crowds.md
          - roads.md
          - maps.md
          - frames.md
          - fields-and-doors.md
  - Study:
      - One run:
          - viewing.md
          - replay-bodies.md
          - explain.md
          - notebooks.md
          - figures.md
          - statistics.md
          - audit.md
      - Many runs:
          - set-ups.md
          - comparing.md
          - artefacts.md
          - sweeps.md
      - Long runs:
          - run-folders.md
          - checkpoints.md
          - compiled.md
  - Reference:
      - reference.md
      - command-line.md
      - semantics.md
      - performance.md
      - architecture.md
      - By topic:
          - minds-reference.md
          - ioda-reference.md
          - bodies-reference.md
          - replay-reference.md
          - notebook-reference.md
          - study-reference.md
          - compiled-reference.md
