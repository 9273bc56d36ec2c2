"""A component that knows nothing of toolcell."""

from componentize_py_types import Err


class WitWorld:
    def split_words(self, text):
        if not text:
            raise Err("there is no text")
        return text.split()
