"""The normal linear model, and the algebra that mixed models and meta-analyses share with it."""
