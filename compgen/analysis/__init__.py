"""Looking inside a trained model: probes, attention maps, head ablation and activation patching."""
