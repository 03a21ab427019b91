"""The default model: several kinds of evidence about a pair, weighed by what they were worth on inner splits."""
