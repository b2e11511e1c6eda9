---
title: hpcops.reaper
changes_file: changelog.yaml
changes_format: combined
changelog_nice_yaml: true
changelog_sort: version
keep_fragments: true
mention_ancestor: false
notesdir: fragments
prelude_section_name: release_summary
prelude_section_title: Release Summary
trivial_section_name: trivial
use_fqcn: true
vcs: auto  # or it copies all of .dev/
output:
  - file: CHANGELOG.rst
    format: rst
    global_toc_depth: 1
sections:
  - [breaking_changes, Breaking Changes / Porting Guide]
  - [major_changes, Major Changes]
  - [minor_changes, Minor Changes]
  - [deprecated_features, Deprecated Features]
  - [removed_features, Removed Features (previously deprecated)]
  - [security_fixes, Security Fixes]
  - [bugfixes, Bugfixes]
  - [known_issues, Known Issues]
