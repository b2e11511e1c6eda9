---
release_summary: |
  **More is now killed by default:** also what an ended job started over ssh.
  ``reaper_kill_by_allocation=false`` turns that off. Read ``docs/upgrading.md`` before the first cleanup.

  This release also adds containers, residue, a history, notices and a command on the nodes.
  Two earlier commits call themselves 0.1.0. The later one, d31e048, already has some of what is listed here.
