"""What the experiments on explaining oneself share: conversations, logs of events, and what mattered in them."""
