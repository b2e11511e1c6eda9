---
namespace: hpcops
name: reaper
version: 0.2.0
readme: README.md
authors:
  - The hpcops.reaper maintainers
description: Find, kill and verify what ended batch jobs left running on Slurm, Torque and OpenPBS nodes
license:
  - GPL-3.0-or-later
tags: [linux, infrastructure, hpc, slurm, torque, openpbs]
# Galaxy requires a URL here. This one is reserved for examples, and stands until the project has a public home.
repository: https://git.example/hpcops/reaper
build_ignore:
  - .ansible
  - .ansible-lint
  - .ci
  - .dev
  - .gitattributes
  - .gitignore
  - .hypothesis
  - .*_cache
  - "*.tar.gz"
  - Makefile
  - changelogs/.plugin-cache.yaml
  - collections
  - pyproject.toml
  - tests
  - tools
