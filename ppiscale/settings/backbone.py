"""Settings of a backbone and its ordinary head (`backbone.*`)."""

from ppiscale.settings.base import Settings


class BackboneSettings(Settings):
    pass
