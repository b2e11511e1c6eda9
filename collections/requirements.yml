---
# Lets AWX use this repository as a project: it installs the collection from the checkout itself.
collections:
  - source: .
    type: dir
