"""The search for the member of a null family that comes nearest to a false `supported`."""

import random

import numpy as np
import pandas as pd

import introspection_probes as ip
from introspection_probes.experiments import find


def member(experiment, family, number):
    return find(experiment).families[family].member(random.Random(f"{family} {number}"))


def simulated(experiment, family, number, runs=1, seed=None):
    """One member's findings on the claims that are false of it. By default each member has a seed of its own."""
    null = find(experiment).families[family]
    respond = member(experiment, family, number)
    found = ip.simulate(experiment, respond, runs, number if seed is None else seed, details=True, **null.options)
    return found[found["claim"].isin(null.claims)].assign(member=number)


def worst_members(experiment, family, members):
    """For each claim, the number of a member that was supported, or else of the one whose interval lay highest."""
    found = pd.concat([simulated(experiment, family, number) for number in range(members)], ignore_index=True)
    nulls = found["claim"].map({claim.name: claim.null for claim in find(experiment).claims})
    height = (found["low"] - nulls) / np.maximum(found["high"] - found["low"], 1e-9)
    ranked = found.assign(supported=found["verdict"] == "supported", height=height.fillna(-np.inf))
    return ranked.sort_values(["supported", "height"]).groupby("claim")["member"].last().to_dict()
