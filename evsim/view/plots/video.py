"""Pictures in a row as one file: a GIF through Pillow, or a video through ffmpeg."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path

from PIL import Image

from evsim.files.folders import prepare_folder
from evsim.files.writing import check_writable, replacing
from evsim.model.errors import EvsimError, ModelError

MEDIA_TYPES = {".gif": "image/gif", ".mp4": "video/mp4", ".webm": "video/webm"}
_CODECS = {
    ".mp4": ["-c:v", "libx264", "-crf", "20", "-movflags", "+faststart", "-f", "mp4"],
    ".webm": ["-c:v", "libvpx-vp9", "-crf", "28", "-b:v", "0", "-cpu-used", "4", "-f", "webm"],
}
_SIGNATURE = "evsim animation"
_HEAD = 2**18  # Bytes. A video's comment comes after the index of its frames.


def check_destination(path: Path) -> None:
    """Refuse what `write_video` would, before any time is spent."""
    if (suffix := path.suffix.lower()) not in MEDIA_TYPES:
        raise ModelError(
            f"An animation's name must end in .gif, .mp4 or .webm, and {path.name!r} does not. "
            "For one picture, use snapshot(model, at).savefig(...)."
        )
    if suffix in _CODECS and shutil.which("ffmpeg") is None:
        raise EvsimError(
            f"Writing {path.name} needs the program ffmpeg, which is not on PATH. Install it, or "
            "write a .gif, which needs nothing more."
        )
    check_writable(path, follow_link=True)
    if path.exists():
        with path.open("rb") as file:
            if (head := file.read(_HEAD)) and _SIGNATURE.encode() not in head:
                raise EvsimError(
                    f"{path} is not an animation of evsim's, so it will not be replaced. Choose "
                    "another name."
                )
    prepare_folder(path.parent, ())


def write_video(path: Path, pictures: Iterator[Image.Image], fps: float) -> None:
    check_destination(path)
    with replacing(path, follow_link=True) as temporary:
        if (suffix := path.suffix.lower()) in _CODECS:
            _encode(temporary, pictures, fps, _CODECS[suffix])
        else:
            first, *rest = (each.quantize(dither=Image.Dither.NONE) for each in pictures)
            # A GIF counts hundredths of a second. Each is rounded so that the sum stays right.
            ends = [10 * round(100 * n / fps) for n in range(len(rest) + 2)]
            durations = [end - start for start, end in pairwise(ends)]
            options = {"duration": durations, "loop": 0, "comment": _SIGNATURE}
            first.save(temporary, "GIF", save_all=True, append_images=rest, **options)


def _encode(path: Path, pictures: Iterator[Image.Image], fps: float, codec: list[str]) -> None:
    first = next(pictures)
    command = [
        *("ffmpeg", "-y", "-loglevel", "error", "-f", "rawvideo", "-pix_fmt", "rgb24"),
        *("-s", f"{first.width}x{first.height}", "-framerate", str(fps), "-i", "pipe:0"),
        # Players want this format, and it wants even sides.
        *("-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2:color=white", "-pix_fmt", "yuv420p"),
        *("-metadata", f"comment={_SIGNATURE}", *codec, f"file:{path}"),
    ]
    with tempfile.TemporaryFile() as log:
        ffmpeg = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log)
        assert ffmpeg.stdin is not None
        try:
            with suppress(BrokenPipeError), ffmpeg.stdin:  # It has stopped, and its log says why.
                for picture in chain([first], pictures):
                    ffmpeg.stdin.write(picture.tobytes())
        finally:
            status = ffmpeg.wait()
        if status:
            log.seek(0)
            said = " ".join(log.read(500).decode(errors="replace").split())
            raise EvsimError(f"ffmpeg could not write the video. It said: {said}")
