"""Telling a user's own checkpoints from other people's, as Jupyter does with notebooks.

Each file ends with a signature of all that comes before it, made with the user's private key.
"""

import hashlib
import hmac
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import IO

from evsim.files.writing import PRIVATE

SIZE = 64
UNSIGNED = b"0" * SIZE


def key_file() -> Path:
    import click  # Slow to load.

    return Path(os.environ.get("EVSIM_CONFIG_DIR") or click.get_app_dir("evsim"), "checkpoint.key")


def sign(file: IO[bytes]) -> None:
    """Put the signature in place of UNSIGNED. With nowhere to keep a key, that stays."""
    if key := _key() or _new_key():
        signature = _signature(file, key)
        file.seek(-SIZE, os.SEEK_END)
        file.write(signature)


def is_signed(file: IO[bytes]) -> bool:
    """By this user, and unchanged since."""
    key = _key()
    return bool(key) and hmac.compare_digest(_signature(file, key), file.read(SIZE))


def _signature(file: IO[bytes], key: bytes) -> bytes:
    left, digest = file.seek(0, os.SEEK_END) - SIZE, hmac.new(key, digestmod=hashlib.sha256)
    file.seek(0)
    while left > 0 and (block := file.read(min(left, 2**20))):
        digest.update(block)
        left -= len(block)
    return digest.hexdigest().encode()


def _key() -> bytes:
    with suppress(OSError), key_file().open("rb") as file:
        if len(key := file.read(SIZE)) == SIZE:
            return key
    return b""


def _new_key() -> bytes:
    path = key_file()
    draft = path.with_name(f".{secrets.token_hex(4)}.key")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(PRIVATE)
        try:
            draft.write_text(secrets.token_hex(SIZE // 2), encoding="ascii")
            path.hardlink_to(draft)  # Of two first saves at once, both then use the same key.
        except OSError:
            if not _key():  # The file system has no links, or the old key is damaged.
                draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return _key()
