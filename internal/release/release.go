// Package release says which build of the project is running.
package release

import "runtime/debug"

// version is set by the linker in release archives.
var version string

// Version returns the release, or the module version that "go install" recorded.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
