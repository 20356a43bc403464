"""`models push`: a trained model to the Hub, with a card made from its run."""
