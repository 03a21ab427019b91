"""Runs a language model over sequences of any length: equal windows, batches of like length, and the mean."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import torch

from ppiscale.errors import InputError
from ppiscale.features.encoders.base import Progress

log = logging.getLogger(__name__)

PROTEIN_WINDOW = 1022
_MOST_WORKERS = 8  # More would mostly wait for the interpreter's lock.


def equal_windows(length: int, longest: int) -> list[slice]:
    """The fewest windows of at most `longest` that cover `length`: all of one size, but for a shorter last."""
    size = math.ceil(length / math.ceil(length / longest))
    return [slice(start, start + size) for start in range(0, length, size)]


class TokenModel(ABC):
    """A loaded language model with its tokenizer."""

    opening: list[int]  # The special tokens before a window's own,
    closing: list[int]  # and after them.
    padding: int
    length_step: int = 1  # If more, a batch holds windows of one padded length, a multiple of this.
    solitary: bool = False  # If so, each window is a batch, on one thread.

    @abstractmethod
    def windows(self, sequence: str) -> list[np.ndarray]:
        """Token ids, without special ones."""

    @abstractmethod
    def __call__(self, tokens: torch.Tensor, lengths: list[int]) -> torch.Tensor:
        """[windows, longest] ids, padded past `lengths`, to the last layer [windows, longest, width]."""


def within(lengths: list[int], tokens: torch.Tensor) -> torch.Tensor:
    """bool [windows, longest]: True before each length."""
    return torch.arange(tokens.shape[1], device=tokens.device) < torch.tensor(lengths, device=tokens.device)[:, None]


def _is_out_of_memory(error: Exception) -> bool:
    # Only CUDA has an exception of its own; the CPU and MPS allocators raise RuntimeError.
    said = any(words in str(error) for words in ("can't allocate memory", "out of memory"))
    return said or isinstance(error, MemoryError | torch.OutOfMemoryError)


@contextmanager
def _workers(device: torch.device, batches: int, solitary: bool) -> Iterator[ThreadPoolExecutor]:
    """On a CPU, a batch for each core is faster than all cores on each batch."""
    threads = torch.get_num_threads()
    workers = min(threads, batches, _MOST_WORKERS) if device.type == "cpu" else 1
    each = 1 if solitary else threads // workers
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(each,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


class Batcher:
    def __init__(self, model: TokenModel, width: int, device: torch.device, batch_tokens: int) -> None:
        self.model, self.width, self.device, self.batch_tokens = model, width, device, batch_tokens

    def _padded(self, window: np.ndarray) -> int:
        length = len(self.model.opening) + len(window) + len(self.model.closing)
        return length + -length % self.model.length_step

    def _batches(self, windows: list[np.ndarray]) -> Iterator[slice]:
        """Of windows that are sorted longest first."""
        start = 0
        for end in range(1, len(windows)):
            longest = self._padded(windows[start])
            is_shorter = self.model.length_step > 1 and self._padded(windows[end]) < longest
            if self.model.solitary or is_shorter or (end + 1 - start) * longest > self.batch_tokens:
                yield slice(start, end)
                start = end
        yield slice(start, len(windows))

    @torch.inference_mode()
    def _sums(self, windows: list[np.ndarray]) -> np.ndarray:
        """float32 [windows, width]: the last layer, summed over each window's own tokens."""
        opening, closing = self.model.opening, self.model.closing
        lengths = [len(opening) + len(window) + len(closing) for window in windows]
        padded = np.full((len(windows), self._padded(windows[0])), self.model.padding)
        own = np.zeros(padded.shape, np.float32)
        for row, (window, length) in enumerate(zip(windows, lengths, strict=True)):
            padded[row, :length] = np.concatenate([opening, window, closing])
            own[row, len(opening) : length - len(closing)] = 1
        hidden = self.model(torch.from_numpy(padded).to(self.device), lengths).float()
        return (torch.from_numpy(own).to(self.device)[:, None] @ hidden)[:, 0].cpu().numpy()

    def _sums_that_fit(self, windows: list[np.ndarray]) -> np.ndarray:
        tokens = len(windows) * self._padded(windows[0])
        if tokens <= self.batch_tokens or len(windows) == 1:
            try:
                return self._sums(windows)
            except (MemoryError, RuntimeError) as error:
                if not _is_out_of_memory(error):
                    raise
                if len(windows) == 1:
                    raise InputError(
                        f"One window does not fit in the memory of {self.device}. "
                        "Choose a smaller encoder, or another embed.device."
                    ) from error
            self.batch_tokens = min(self.batch_tokens, tokens // 2)
            log.warning("Out of memory: going on with batches of %s tokens.", f"{self.batch_tokens:,}")
        return np.concatenate([self._sums_that_fit(windows[batch]) for batch in self._batches(windows)])

    def embed(self, sequences: Sequence[str], progress: Progress) -> np.ndarray:
        pieces = [(owner, window) for owner, text in enumerate(sequences) for window in self.model.windows(text)]
        pieces.sort(key=lambda piece: -len(piece[1]))
        owners, sizes = np.array([owner for owner, _ in pieces]), np.array([len(window) for _, window in pieces])
        tokens = np.bincount(owners, sizes, len(sequences))
        letters = sizes * (np.array([len(text) for text in sequences]) / tokens)[owners]
        sums = np.zeros((len(sequences), self.width))
        windows = [window for _, window in pieces]
        batches = list(self._batches(windows))
        with _workers(self.device, len(batches), self.model.solitary) as pool:
            results = pool.map(self._sums_that_fit, [windows[batch] for batch in batches])
            for batch, result in zip(batches, results, strict=True):
                np.add.at(sums, owners[batch], result)
                progress(round(letters[batch].sum()))
        return np.asarray(sums / tokens[:, None], np.float32)
