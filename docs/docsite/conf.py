"""Sphinx's settings for ``make docsite``."""

project = html_title = html_short_title = "hpcops.reaper"
copyright = "The hpcops.reaper maintainers"
extensions = ["sphinx_antsibull_ext"]
html_theme = "sphinx_ansible_theme"
html_show_sphinx = html_use_index = html_copy_source = False
pygments_style = "ansible"
highlight_language = "YAML+Jinja"
smartquotes = False  # they would turn --check into a dash

nitpicky = True
# The build needs no network, so references to Ansible's own manual stay plain text.
nitpick_ignore_regex = [("std:.*", r"(?!ansible_collections\.hpcops\.).*")]
