// Package version names this build.
package version

import (
	"runtime/debug"
	"strings"
)

// commit is set by the Makefile, since Go may be told not to stamp a build.
var commit string

// String returns the tag, if there is one, and the commit.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if commit != "" || !ok {
		return commit
	}
	return stamped(info)
}

func stamped(info *debug.BuildInfo) string {
	const digits = 12
	for _, s := range info.Settings {
		if s.Key == "vcs.revision" && len(s.Value) >= digits && !strings.Contains(info.Main.Version, s.Value[:digits]) {
			return info.Main.Version + "-g" + s.Value[:digits]
		}
	}
	return info.Main.Version
}
