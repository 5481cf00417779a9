"""The claim `decodable`: the probe beats both shuffled labels and the input embeddings alone.

It is the same claim that `train_probes` tests, here on the stored held-out outputs.
"""

from introspection_probes.kit import probing

CLAIMS = list(probing.DECODABLE)
