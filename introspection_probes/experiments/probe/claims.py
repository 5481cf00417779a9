"""The claim `decodable`: the probe beats shuffled labels, the input embeddings alone, and simple readers of the text.

It is the claim that `train_probes` tests, here on the stored held-out outputs.
"""

from introspection_probes.kit import probing

CLAIMS = list(probing.DECODABLE)
