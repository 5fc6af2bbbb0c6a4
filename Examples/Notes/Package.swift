// swift-tools-version: 6.2
import PackageDescription

let package = Package(
  name: "Notes",
  dependencies: [.package(name: "sallyport", path: "../..")],
  targets: [
    .target(
      name: "NotesApp",
      dependencies: [
        .product(name: "SallyportClient", package: "sallyport"),
        .product(name: "SallyportSecureStore", package: "sallyport"),
      ]),
    .executableTarget(name: "notes", dependencies: ["NotesApp"]),
    .testTarget(
      name: "NotesAppTests", dependencies: ["NotesApp", .product(name: "SallyportTesting", package: "sallyport")]),
  ]
)
