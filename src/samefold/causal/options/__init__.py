"""What methods share in both languages: options, conventions, results and stages."""
