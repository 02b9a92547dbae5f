// Package ncclenv reads the NCCL_* settings that NCCL itself would see.
package ncclenv

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	systemFile = "/etc/nccl.conf"
	// maxFileBytes keeps NCCL_CONF_FILE=/dev/zero from filling memory.
	maxFileBytes = 1 << 20
)

// Settings returns the NCCL_* variables of the environment, then of the user's nccl.conf, then of
// the system's. As in NCCL, the first to set a variable wins.
func Settings() map[string]string {
	userFile := os.Getenv("NCCL_CONF_FILE")
	if home, err := os.UserHomeDir(); userFile == "" && err == nil {
		userFile = filepath.Join(home, ".nccl.conf")
	}
	return merge(os.Environ(), lines(userFile), lines(systemFile))
}

// merge trims nothing, because NCCL does not: "NCCL_ALGO = Ring" sets no variable that it reads.
func merge(sources ...[]string) map[string]string {
	settings := map[string]string{}
	for _, line := range slices.Concat(sources...) {
		name, value, assigns := strings.Cut(line, "=")
		if _, taken := settings[name]; assigns && !taken && strings.HasPrefix(name, "NCCL_") && !strings.ContainsAny(name, " \t") {
			settings[name] = value
		}
	}
	return settings
}

// lines skips a file that it cannot read, as NCCL does.
func lines(path string) []string {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	text, _ := io.ReadAll(io.LimitReader(file, maxFileBytes))
	return strings.Split(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n")
}
