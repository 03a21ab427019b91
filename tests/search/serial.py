"""Runs a search's trials one after another in this process, where a test can watch them."""

from ppiscale.search.trial import run_trial
from ppiscale.training.fitting import Fit


def search(course, train, scratch, note=lambda common, order: None):
    while started := course.start():
        note(course.common, started[1])
        course.end(started[0], run_trial(course.common, started[1], Fit.run))
