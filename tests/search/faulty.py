"""The command line, with a backbone that goes wrong at certain widths and notes each of its fits.

python -m tests.search.faulty sweep ...
"""

import os
import time
from pathlib import Path

from ppiscale.cli import main
from ppiscale.models.backbones.plain import Mlp
from ppiscale.models.catalog import register_backbone

RAISES, DIVERGES, DIES = 5, 6, 7


class Faulty(Mlp):
    def fit(self, lesson, trainer):
        with Path(os.environ["FITS"]).open("a+") as fits:
            print(self.width, os.getpid(), file=fits, flush=True)
            fits.seek(0)
            if len(fits.readlines()) == int(os.environ.get("HANG_AT", 0)):
                time.sleep(600)
        if self.width == RAISES:
            raise ZeroDivisionError("a bug in the backbone")
        if self.width == DIES:
            os._exit(1)
        if self.width == DIVERGES:
            self.layers[0].bias.data.fill_(float("nan"))
        return super().fit(lesson, trainer)


if __name__ == "__main__":
    register_backbone("faulty", Faulty)
    main()
