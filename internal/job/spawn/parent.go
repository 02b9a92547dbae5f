package spawn

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gocomm/internal/fault"
	"gocomm/internal/job/launcher"
	"gocomm/internal/job/rendezvous"
	"gocomm/internal/job/wire"
)

const (
	// exitGrace lets the other ranks report a failure and exit by themselves.
	exitGrace = 3 * time.Second
	// killGrace is how long a rank has after SIGTERM, and then how long its parent waits after SIGKILL:
	// a process that is stuck in the driver cannot be killed.
	killGrace = 5 * time.Second
)

// parent is the process that was given -g.
type parent struct {
	Options
	launch   launcher.Launch
	hostname string

	mu      sync.Mutex // cancel may be called on another goroutine
	running map[int]*os.Process
	exits   chan exit
	// toRank0 is open until rank 0 has been told its job, or that there is none.
	toRank0 *os.File
}

type exit struct {
	rank   int
	status syscall.WaitStatus
}

func newParent(options Options) *parent {
	hostname, _ := os.Hostname() // job.Start reports the error
	return &parent{
		Options: options, launch: launcher.Detect(), hostname: hostname,
		running: map[int]*os.Process{}, exits: make(chan exit, MaxCount),
	}
}

// unbind undoes mpirun's default binding where it would leave several busy ranks on one core. The
// children inherit this thread's CPUs, and the kernel keeps them within the job's cgroup.
func unbind(launch launcher.Launch, count int) {
	const threadsPerCore = 2
	if launch.Family == launcher.Unknown || runtime.NumCPU() > max(count-1, threadsPerCore) {
		return
	}
	var all unix.CPUSet
	all.Fill()
	_ = unix.SchedSetaffinity(0, &all) // the job also runs where it is
}

func (p *parent) startRank0() (wire.Endpoint, error) {
	listener, endpoint, err := wire.ListenOnAnyPort(p.hostname, rendezvous.OneHost(p.launch))
	if err != nil {
		return endpoint, err
	}
	defer func() { _ = listener.Close() }()
	reader, writer, err := os.Pipe()
	if err != nil {
		return endpoint, err
	}
	defer func() { _ = reader.Close() }()
	p.toRank0 = writer

	// Cmd.ExtraFiles would replace the files that the user passes as /dev/fd/3 and up.
	var fds [2]int
	for i, file := range []syscall.Conn{listener.(*net.TCPListener), reader} {
		fds[i], err = inheritableCopy(file)
		if err != nil {
			return endpoint, err
		}
		defer func() { _ = syscall.Close(fds[i]) }()
	}
	return endpoint, p.start(launcher.Child{ListenerFD: fds[0], PipeFD: fds[1]})
}

func inheritableCopy(file syscall.Conn) (fd int, err error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return 0, err
	}
	controlErr := raw.Control(func(original uintptr) { fd, err = syscall.Dup(int(original)) })
	return fd, errors.Join(controlErr, err)
}

func (p *parent) startRest(first launcher.Child) error {
	for index := range first.Count {
		child := first
		child.Rank += index
		child.Index = index
		if child.Rank == 0 {
			p.tellRank0(child)
		} else if err := p.start(child); err != nil {
			return err
		}
	}
	return nil
}

func (p *parent) start(child launcher.Child) error {
	command, err := child.Command(os.Args)
	if err != nil {
		return err
	}
	command.Stdout, command.Stderr = p.Stdout, p.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if child.Rank == 0 { // it has results to save
		command.Stdin, command.SysProcAttr.Pdeathsig = p.Stdin, syscall.SIGTERM
	}
	if err := command.Start(); err != nil {
		return fmt.Errorf("cannot start rank %d on %s: %w", child.Rank, p.hostname, err)
	}
	p.running[child.Rank] = command.Process
	go func() {
		_ = command.Wait() // the state says it all
		status, _ := command.ProcessState.Sys().(syscall.WaitStatus)
		p.exits <- exit{child.Rank, status}
	}()
	return nil
}

func (p *parent) tellRank0(child launcher.Child) {
	if p.toRank0 == nil {
		return
	}
	_ = json.NewEncoder(p.toRank0).Encode(child) // if rank 0 has died, its exit is reported
	_ = p.toRank0.Close()
	p.toRank0 = nil
}

// cancel ends the children after an error of the parents'. Rank 0 records it in its files.
func (p *parent) cancel(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.toRank0 == nil {
		p.signalAll(syscall.SIGTERM)
	}
	p.tellRank0(launcher.Child{Error: cause.Error(), Code: int(fault.CodeOf(cause))})
	for timeout := time.After(killGrace); len(p.running) > 0; {
		select {
		case e := <-p.exits:
			delete(p.running, e.rank)
		case <-timeout:
			p.signalAll(syscall.SIGKILL)
			clear(p.running)
		}
	}
}

// signalAll gives the signal itself only to rank 0, which records it. The others do not handle signals.
func (p *parent) signalAll(signal os.Signal) {
	for rank, process := range p.running {
		if rank == 0 || signal == syscall.SIGKILL {
			_ = process.Signal(signal) // here and below, it may have exited already
		} else {
			_ = process.Signal(syscall.SIGTERM)
		}
		_ = process.Signal(syscall.SIGCONT)
	}
}

// supervise waits for the children. After the first failure or signal it ends the rest, and that first
// event gives the exit code.
func (p *parent) supervise() fault.Code {
	signals := fault.StopSignals()
	var code fault.Code
	var message error // for an ending that no rank reports
	var terminate, kill, giveUp <-chan time.Time
	stop := func(signal os.Signal) {
		p.signalAll(signal)
		if kill == nil {
			terminate, kill = nil, time.After(killGrace)
		}
	}
	for len(p.running) > 0 {
		select {
		case e := <-p.exits:
			delete(p.running, e.rank)
			if code != fault.Success || e.status == 0 {
				continue
			}
			code, message = p.explain(e)
			terminate = time.After(exitGrace)
			if message != nil {
				stop(syscall.SIGTERM)
			}
		case received := <-signals:
			if code == fault.Success || message != nil { // a terminal signals the children too
				message = fault.StoppedBy(received)
				code = fault.CodeOf(message)
			}
			if p.launch.Launched() { // the signal is often the launcher's response to another rank's error
				message = nil
			}
			stop(received)
		case <-terminate:
			stop(syscall.SIGTERM)
		case <-kill:
			p.signalAll(syscall.SIGKILL)
			giveUp = time.After(killGrace)
		case <-giveUp:
			clear(p.running)
		}
	}
	if message != nil {
		p.Say(message)
	}
	return code
}

// explain returns an error only for a rank that a signal ended. Rank 0 catches it, and exits as if it had not.
func (p *parent) explain(e exit) (fault.Code, error) {
	const signalBase = 128
	code := e.status.ExitStatus()
	if e.status.Signaled() {
		code = signalBase + int(e.status.Signal())
	}
	signal := syscall.Signal(code - signalBase)
	if code <= signalBase || signal == syscall.SIGPIPE || unix.SignalName(signal) == "" {
		return fault.Code(code), nil
	}
	return fault.Code(code), fmt.Errorf("rank %d on %s was %w", e.rank, p.hostname, fault.StoppedBy(signal))
}
