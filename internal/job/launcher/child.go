package launcher

import (
	"encoding/json"
	"fmt"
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
	// Addresses lead to rank 0.
	Addresses []string
	Token     string

	// Rank 0 starts before the rest is known, with a listening socket and a pipe. Down the pipe come the
	// fields above, or the error for which there is no job.
	ListenerFD, PipeFD int
	Error              string
	Code               int
}

// AwaitParent completes the launch of a rank 0 that -g started.
func (l *Launch) AwaitParent() error {
	if l.Child == nil || l.Child.PipeFD == 0 {
		return nil
	}
	pipe := os.NewFile(uintptr(l.Child.PipeFD), "the pipe from the parent")
	defer func() { _ = pipe.Close() }()
	listenerFD := l.Child.ListenerFD
	if err := json.NewDecoder(pipe).Decode(l.Child); err != nil {
		return fmt.Errorf("the process that started rank 0 has gone: %w", err)
	}
	l.Size, l.Child.ListenerFD = l.Child.Size, listenerFD
	return nil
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
