---
DOCUMENTATION:
  name: hostlist_compress
  short_description: Fold names into a Slurm hostlist
  version_added: 0.1.0
  author: The hpcops.reaper maintainers (!UNKNOWN)
  description:
    - Folds neighbours that differ in their last number. Order and duplicates are kept, so expanding the result gives the input.
    - Slurm before 23.11 does not read text after the last bracket, as in V(n[1-2]-ib).
  options:
    _input:
      description: A list of names, or a hostlist.
      type: raw
      required: true

EXAMPLES: |
  - name: Gives n[08-10],gpu1
    ansible.builtin.debug:
      msg: "{{ ['n08', 'n09', 'n10', 'gpu1'] | hpcops.reaper.hostlist_compress }}"

RETURN:
  _value:
    description: The hostlist.
    type: str
