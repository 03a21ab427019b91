"""Each query's best partners among many candidates: who is screened, the search, and its results."""
