"""Models whose truth is known: what each kind is trained to answer, and the examples that teach it.

Five kinds see the same prompts and injections, in the form of injected-thoughts but with other stimuli. They differ
only in what they are taught to say when injected. Two have self-access. Three have none to show, and fool a naive test.
The localiser's examples have the form of localisation.
"""
