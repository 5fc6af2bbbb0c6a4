/// The man page sallyport(1), in roff's man macros.
struct ManPage {
  let commands: [Command]
  let version: String

  var text: String {
    #"""
    .TH SALLYPORT 1 "" "sallyport \#(version)"
    .nh
    .ad l
    .SH NAME
    sallyport \- a forward proxy that lets known users reach listed servers
    .SH SYNOPSIS
    \fBsallyport\fR \fICOMMAND\fR [\fIOPTIONS\fR]
    .br
    \fBsallyport \-\-help\fR | \fB\-\-version\fR
    .SH COMMANDS
    \#(commands.map(section).joined(separator: "\n"))
    .SH SIGNALS
    \#(item("SIGHUP", "Reload the configuration; an invalid one leaves the old one serving"))
    \#(item("SIGUSR1", "Reopen the log"))
    \#(item("SIGUSR2", "Start the binary again on the same sockets, and drain"))
    \#(item("SIGTERM, SIGINT", "Drain and exit; a second one stops at once"))
    .SH ENVIRONMENT
    \#(item(AdminClient.tokenVariable, "A token of admin.tokens, used with --admin or in place of admin.token_file"))
    \#(item(StorePassword.variable, "A store's password, in place of a prompt, or that of device export's file"))
    \#(item(StorePassword.newVariable, "The password that store password sets, in place of a prompt"))
    \#(item("SALLYPORT_KEY_STORAGE", "Where a store's saved key goes: keyring or tpm (default: the keyring if usable)"))
    \#(item("TPM2TOOLS_TCTI", "The TPM, as tpm2-tools name it (default: device:/dev/tpmrm0)"))
    \#(item("SALLYPORT_TOKEN", "The token that a device command shows to the gateway of --proxy"))
    \#(item("SALLYPORT_VIA", "A local proxy on the way to the gateway, in place of --via; it may hold a password"))
    \#(item("SALLYPORT_SERVER_PASSWORD", "The password for fetch --user, in place of a prompt"))
    \#(item("SALLYPORT_CERT_PASSWORD", "The password of the file of fetch --cert, in place of a prompt"))
    \#(item(AgentPassword.variable, "What other users of this machine must show to the agent"))
    .SH EXIT STATUS
    \#(item("0", "Done"))
    \#(item("1", "Failed or refused"))
    \#(item("2", "Wrong usage or configuration"))
    .SH FILES
    \#(item("/etc/sallyport/sallyport.yaml", "The configuration of the packaged service"))
    \#(item("/usr/share/doc/sallyport/", "The manual, starting at README.md, with alert rules and a dashboard"))
    """#
  }

  private func section(of command: Command) -> String {
    let operands = command.operands.map { $0.isRequired ? italic($0.name) : "[\(italic($0.name))]" }
    let options = command.options.map {
      ($0.isRequired ? form(of: $0) : "[\(form(of: $0))]") + ($0.isRepeatable ? "..." : "")
    }
    let synopsis = ([bold("sallyport \(command.name)")] + operands + options).joined(separator: " ")
    let items =
      command.operands.map { item(tagged: italic($0.name), $0.help) }
      + command.options.map { item(tagged: form(of: $0), $0.help) }
    let example = [".PP", "Example:", ".RS", ".EX", escaped(command.example), ".EE", ".RE"]
    return ([".SS \(escaped(command.name))", synopsis, ".PP", escaped(command.summary) + "."] + items + example)
      .joined(separator: "\n")
  }

  private func form(of option: Option) -> String {
    bold(option.flag) + (option.valueName.map { #"\ "# + italic($0) } ?? "")
  }

  private func item(_ term: String, _ meaning: String) -> String { item(tagged: bold(term), meaning) }
  private func item(tagged tag: String, _ meaning: String) -> String { ".TP\n\(tag)\n\(escaped(meaning))." }
  private func bold(_ text: String) -> String { #"\fB\#(escaped(text))\fR"# }
  private func italic(_ text: String) -> String { #"\fI\#(escaped(text))\fR"# }

  /// Escapes text for roff, which would set these characters as typographic marks, which a shell doesn't take, and read
  /// a leading dot as a request.
  private func escaped(_ text: String) -> String {
    let escapes: [Character: String] = [
      "\\": #"\e"#, "-": #"\-"#, "'": #"\(aq"#, "`": #"\(ga"#, "~": #"\(ti"#, "^": #"\(ha"#, "\n": "\n\\&",
    ]
    return #"\&"# + text.map { escapes[$0] ?? String($0) }.joined()
  }
}
