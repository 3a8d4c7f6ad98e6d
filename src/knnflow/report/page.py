def render(training, manifest, changes):
    return ""
