"""The linear map from cleaned rows: the ridge path, robust losses and the refit."""
