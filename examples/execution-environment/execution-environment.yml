---
# From the repository's root:
#   ansible-galaxy collection build --output-path examples/execution-environment
#   ansible-builder build -f examples/execution-environment/execution-environment.yml -t reaper-ee
version: 3
images:
  base_image:
    name: quay.io/centos/centos:stream9
dependencies:
  python_interpreter:
    package_system: python3.11
    python_path: /usr/bin/python3.11
  ansible_core:
    package_pip: ansible-core~=2.16.0  # the last that manages nodes with Python 3.6
  ansible_runner:
    package_pip: ansible-runner
  galaxy:
    collections:
      - name: /build/reaper/hpcops-reaper-0.2.0.tar.gz
        type: file
additional_build_files:
  - src: hpcops-reaper-*.tar.gz
    dest: reaper
