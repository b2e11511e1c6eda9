---
argument_specs:
  main:
    short_description: Set AWX up for scheduled cleanups
    description:
      - Needs the collection C(awx.awx), and C(CONTROLLER_HOST) and C(CONTROLLER_OAUTH_TOKEN) in the environment.
      - A later run keeps what an operator has changed in AWX.
    version_added: 0.2.0
    options:
      reaper_awx:
        description: What AWX has to know of the site.
        type: dict
        required: true
        options:
          repository: {type: str, required: true, description: The git URL of this collection.}
          image: {type: str, required: true, description: The execution environment's image.}
          login_node: {type: str, required: true, description: A host with the scheduler's commands. It keeps the history.}
          ssh_user: {type: str, required: true, description: Who logs in there and on the nodes.}
          ssh_key_file: {type: str, required: true, description: That user's private key. It must have no passphrase.}
          host_key: {type: str, description: The login node's lines of known_hosts. By default they come from your own.}
          organization: {type: str, default: Default, description: The organization in AWX.}
          scheduler: {type: str, default: slurm, choices: [slurm, pbs], description: The inventory plugin.}
          notify: {type: str, description: The admins' Apprise URLs. AWX stores them encrypted.}
          extra_vars: {type: dict, description: Extra variables of the job templates that this run creates.}
          survey: {type: dict, description: The survey of the audit and the cleanup if this run creates them.}
