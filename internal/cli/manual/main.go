// Manual writes gocomm's manual page and shell completion under a prefix, for make install.
package main

import (
	"log"
	"os"
	"path/filepath"

	"gocomm/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual PREFIX")
	}
	for name, text := range map[string]string{"man/man1/gocomm.1": cli.ManualPage(), "bash-completion/completions/gocomm": cli.Completion()} {
		path := filepath.Join(os.Args[1], "share", name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			log.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
