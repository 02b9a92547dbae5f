package launcher

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
)

const childVariable = "GOCOMM_CHILD"

// Child is what the process that was given -g tells each rank that it starts.
type Child struct {
	Rank, Size int
	// Index numbers the Count ranks that have the same parent.
	Index, Count int
	// SameCount means that every parent in the job starts as many.
	SameCount bool
	HostID    string
	// Rank 0 inherits a listening socket, and the others reach it at one of the addresses.
	ListenerFD int
	Addresses  []string
	Token      string
}

func readChild() *Child {
	var child *Child
	if json.Unmarshal([]byte(os.Getenv(childVariable)), &child) != nil {
		return nil
	}
	return child
}

// Command returns a command that runs this process's command line as the child.
func (c Child) Command(args []string) (*exec.Cmd, error) {
	program, err := ownPath(args[0])
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(c)
	return &exec.Cmd{Path: program, Args: args, Env: append(os.Environ(), childVariable+"="+string(text))}, err
}

// ownPath keeps the link by which this program was called, so that ps and pkill know the ranks by it.
func ownPath(calledAs string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	link, _ := exec.LookPath(calledAs)
	linked, _ := os.Stat(link)
	if running, _ := os.Stat(self); os.SameFile(linked, running) {
		return filepath.Abs(link)
	}
	return self, nil
}
