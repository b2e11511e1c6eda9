---
DOCUMENTATION:
  name: hostlist_expand
  short_description: Expand a Slurm hostlist into names
  version_added: 0.1.0
  author: The hpcops.reaper maintainers (!UNKNOWN)
  description:
    - Gives the names that C(scontrol show hostnames) gives, in its order and with its duplicates.
    - Commas and white space separate. A range is as wide as its lower bound is written. Text may follow a bracket.
    - An unbalanced bracket, a descending range, a name of more than 255 characters and more than 1,000,000 names are errors.
  options:
    _input:
      description: A hostlist, or a list of them.
      type: raw
      required: true

EXAMPLES: |
  - name: Gives n08, n09, n10 and gpu1-ib
    ansible.builtin.debug:
      msg: "{{ 'n[08-10],gpu[1]-ib' | hpcops.reaper.hostlist_expand }}"

RETURN:
  _value:
    description: The names.
    type: list
    elements: str
