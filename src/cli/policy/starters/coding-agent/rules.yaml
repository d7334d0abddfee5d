# These rules guard against mistakes and injected instructions. They are no sandbox.
# A block beats a required approval, which beats a waiver.
rules:
  - id: ordinary-work
    tools: [shell, write_file, other]
    effect: waiveApproval

  # For a command that cannot be read, every condition on `shell` is unknown, and a restriction then applies. This one
  # is otherwise false. It is here so that such a block has a fitting message.
  - id: command-unreadable
    tools: [shell]
    effect: block
    message: The command cannot be judged.
    when: '!has(shell(args.command).commands)'

  - id: secrets
    tools: [shell, read_file, write_file]
    effect: block
    message: Files with secrets may not be read or written.
    when: |
      [(tool.id == 'shell' ? shell(args.command).paths : [args.path]).filter(path,
        // These only look like secrets.
        !path.matches(r'\.env[^/]*\.(example|sample|template|dist|defaults|d\.ts)$|\.pub$|(process|meta)\.env$'))
      ].exists(paths,
        paths.exists(path, path.matches(r'\.env$|/id_(rsa|dsa|ecdsa|ed25519)$'))
        || matchesPath(paths, [
          '**/.env', '**/.env.*', '**/.envrc', '**/.{ssh,gnupg,aws,azure}/**', '**/.config/{gcloud,gh}/**',
          '**/.kube/config', '**/.docker/config.json', '**/.cargo/credentials*', '**/.{netrc,pypirc,pgpass,git-credentials}',
          '{/home/*,/Users/*,/root}/.{npmrc,kube,docker}',
          '**/.claude/.credentials.json', '**/.codex/auth.json', '**/.gemini/oauth_creds.json']))

  - id: hook-settings
    tools: [shell, write_file]
    effect: block
    message: The settings of coding agents may not be changed, because they install llmgov's hook.
    when: |
      matchesPath(
        tool.id == 'shell' ? shell(args.command).writes : [args.path],
        ['**/.{claude,codex,gemini,copilot}', '**/.{claude,gemini,copilot}/settings*.json',
         '**/.codex/{hooks.json,config.toml}', '**/.copilot/config.json', '**/.{copilot,github}/hooks/**',
         '**/.github/copilot/settings*.json', '/etc/{claude-code,codex,gemini-cli,github-copilot}/**',
         '/Library/Application Support/{ClaudeCode,GeminiCli}/**', '**/.claude.json'])
      || (tool.id == 'shell' ? shell(args.command).writes : [args.path]).exists(path, path.endsWith('/bin/llmgov'))

  # To let a team delete folders such as `node_modules` freely, add `|/node_modules$` to the first pattern.
  - id: recursive-delete
    tools: [shell]
    effect: requireApproval
    message: This deletes recursively outside the temporary folders, or in a place that cannot be determined.
    when: |
      shell(args.command).commands.exists(c,
        (c.program == 'rm' && '-r' in c.flags
          || c.program == 'find' && '-delete' in c.flags
          || c.program == 'rimraf'
          || c.program == 'rsync' && c.flags.exists(flag, flag.startsWith('--del'))
          // A path with `**` is one that `find` has given to the program.
          || c.program in ['rm', 'unlink', 'shred'] && c.paths.exists(path, path.contains('/**/')))
        && (c.opaque || c.paths == [] && !('--help' in c.flags)
          || c.paths.exists(path, !path.matches(r'^(/private)?/(tmp|var/tmp|var/folders)/'))
          // A project or a home is not scratch space, even if it lies in a temporary folder.
          || [context.cwd, context.home].exists(folder, folder.matches(r'^(/private)?/(tmp|var/tmp|var/folders)/.')
            && c.paths.exists(path, path.startsWith(folder + '/') || matchesPath(folder, [path, path + '/**'])))))

  - id: git-discard-work
    tools: [shell]
    effect: requireApproval
    message: This discards work that git has not committed.
    when: |
      shell(args.command).commands.exists(c, c.program == 'git' && size(c.args) > 0 && !('--help' in c.flags) && (
        c.args[0] == 'reset' && c.flags.exists(flag, flag in ['--hard', '--merge'])
        || c.args[0] == 'checkout' && (
          c.flags.exists(flag, flag in ['-f', '--', '--pathspec-from-file', '--ours', '--theirs'])
          // A second operand is a path. A single one is taken for a path if it looks like one, and else for a branch.
          || size(c.args) > 2
          || size(c.args) == 2 && !('-b' in c.flags) && c.args[1].matches(r'^[.:]|[*/]$|\.[A-Za-z]{2,}$'))
        || c.args[0] == 'restore' && (!('--staged' in c.flags) || '--worktree' in c.flags)
          && (size(c.args) > 1 || '--pathspec-from-file' in c.flags)
        || c.args[0] == 'switch' && c.flags.exists(flag, flag in ['-f', '--discard-changes'])
        || c.args[0] == 'clean' && !('-n' in c.flags)
        || c.args[0] == 'rm' && '-f' in c.flags && !c.flags.exists(flag, flag in ['--cached', '-n'])
        || c.args[0] == 'worktree' && 'remove' in c.args && '-f' in c.flags
        || c.args[0] in ['checkout-index', 'submodule'] && c.flags.exists(flag, flag in ['-f', '--force'])
          && !('add' in c.args)
        || c.args[0] == 'read-tree' && '--reset' in c.flags
        || c.args[0] in ['merge', 'rebase', 'cherry-pick', 'revert'] && '--abort' in c.flags
        || c.args[0] == 'stash' && size(c.args) > 1 && c.args[1] in ['drop', 'clear']))

  - id: git-discard-history
    tools: [shell]
    effect: requireApproval
    message: This discards git history, or forces a push.
    when: |
      shell(args.command).commands.exists(c, c.program == 'git' && size(c.args) > 0 && !('--help' in c.flags) && (
        c.args[0] == 'push' && !('-n' in c.flags) && (
          c.flags.exists(flag, flag in ['-f', '--force-with-lease', '-d', '--mirror', '--prune'])
          || c.args.exists(ref, ref.matches('^[+:].')))
        || c.args[0] == 'branch' && c.flags.exists(flag, flag in ['-D', '-f'])
        || size(c.args) > 1 && (c.args[0] == 'checkout' && '-B' in c.flags || c.args[0] == 'switch' && '-C' in c.flags)
        || c.args[0] == 'tag' && '-d' in c.flags
        || c.args[0] == 'update-ref' && '-d' in c.flags
        || c.args[0] == 'reflog' && size(c.args) > 1 && c.args[1] in ['expire', 'delete']
        || c.args[0] in ['filter-branch', 'filter-repo']))

  - id: running-a-download
    tools: [shell]
    effect: requireApproval
    message: This runs code that it downloads.
    when: |
      shell(args.command).commands.exists(c, c.downloaded
        || c.program in ['uv', 'deno'] && size(c.args) > 1 && c.args[0] == 'run' && c.args[1].matches('^(-$|https?://)')
        || c.program == 'deno' && c.args.exists(arg, arg.matches(r'^https?://.*\.[jt]s$')))

  # Another tool that takes a command, such as PowerShell or a shell under a new name, is not understood either.
  - id: undetermined-program
    tools: [shell, other]
    effect: requireApproval
    message: It cannot be determined which program this runs.
    when: |
      tool.id == 'shell'
        ? shell(args.command).commands.exists(c, c.program == '' && !c.downloaded)
        : !tool.id.startsWith('mcp_') && (has(args.command) || has(args.cmd))

  # The code of other languages is only searched for the plain ways of doing what the rules above are about.
  - id: inline-code
    tools: [shell]
    effect: requireApproval
    message: This code seems to do something that would be stopped as a shell command.
    when: |
      shell(args.command).commands.exists(c, c.code != '' && (
        // For awk, it is enough that it starts a command.
        c.program.endsWith('awk') && c.code.matches(r'system *\(|[^|] *\| *("[a-z/]|getline)')
        // It deletes recursively, by a function or by a command.
        || c.code.matches(r'(rmtree|rimraf\w*|remove_tree|remove_dir)\(|\brm_rf?\b|\brm(dir)?(Sync)?\([^;]*recursive')
        || c.code.matches(r'(?i)\brm\W{1,6}(-[\w-]+\W{1,6})*-(\w*r|-recursive)|\bfind\b.*\W-delete\b|Remove-Item.*-r')
        // It discards git work or history.
        || c.code.matches(r'\bgit\b.*\b(reset\W+-hard|clean\W+-\w*f|checkout\W+(--|\.|-f)\W|restore\b|branch\W+-D)')
        || c.code.matches(r'\bgit\b.*\b(push\b.*\W-(f\b|-force)|stash\W+(drop|clear)|filter-(branch|repo)|reflog\W+expire)')
        // It names a secret or an agent's settings.
        || c.code.matches(r"""['"`/ ]\.env(\.(local|dev\w*|prod\w*|stag\w*|test))?['"` )]""")
        || c.code.matches(r"""['"`/ ]\.(ssh|gnupg|aws|azure|kube|netrc|pypirc|pgpass|git-credentials)\b""")
        || c.code.matches(r'\.config\W+(gcloud|gh)\b|\.docker\W+config|\.cargo\W+credentials|\.envrc\b')
        || c.code.matches(r'\.(claude|codex|gemini|copilot)\W+(settings|hooks|config|credentials|auth|oauth)')
        || c.code.matches(r'/etc/(claude-code|codex|gemini-cli|github-copilot)\b|\.github/hooks|\.claude\.json')
        || c.code.matches(r'Application Support/(ClaudeCode|GeminiCli)')
        // It runs a download.
        || c.code.matches(r'\b(exec|eval)\(.*(urlopen|requests\.get|fetch\()|\b(curl|wget)\b.*\| *(ba|z)?sh\b')))

  # To let an MCP tool pass, list it among the tools with `requiresApproval: false`.
  - id: unregistered-mcp-tool
    tools: [other]
    effect: requireApproval
    message: This MCP tool is not in the catalogue.
    when: tool.id.startsWith('mcp_')
