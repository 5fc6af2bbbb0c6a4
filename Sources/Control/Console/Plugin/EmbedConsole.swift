import Foundation
import PackagePlugin

/// Compiles the files of Console/Web into `Console.files`, as string literals.
///
/// With `.embedInCode`, each file would have to be listed in the manifest and again in the code that serves it.
@main
struct EmbedConsole: BuildToolPlugin {
  private static let script: String = #####"""
    set -e
    exec >"$1"
    shift
    echo 'extension Console { static let files: [Substring: String] = ['
    for file; do
      printf '"%s": ####"""\n' "${file##*/}"
      cat "$file"
      printf '\n"""####,\n'
    done
    echo '] }'
    """#####

  func createBuildCommands(context: PluginContext, target: any Target) throws -> [Command] {
    let folder = target.directoryURL.appending(path: "Console/Web")
    let files = try FileManager.default
      .contentsOfDirectory(at: folder, includingPropertiesForKeys: nil, options: .skipsHiddenFiles)
      .sorted { $0.path < $1.path }
    let output = context.pluginWorkDirectoryURL.appending(path: "Console+Files.swift")
    return [
      .buildCommand(
        displayName: "Embedding the console", executable: URL(filePath: "/bin/sh"),
        arguments: ["-c", Self.script, "sh", output.path] + files.map(\.path), inputFiles: files, outputFiles: [output])
    ]
  }
}
