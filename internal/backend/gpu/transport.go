package gpu

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// connectionLine is what NCCL logs for each network connection, as in "via NET/IB/3(1)/GDRDMA/Shared".
var connectionLine = regexp.MustCompile(` via NET/([^/]+)/\d+(?:\(\d+\))?(/GDRDMA)?`)

// Transport is how NCCL crosses the network. An empty Name is unknown.
type Transport struct {
	Name      string
	GPUDirect bool
}

// TransportLog learns the transport from NCCL's log, since no call reveals it.
type TransportLog struct {
	// pipe is the end that NCCL opens. Holding it keeps it open.
	pipe *os.File

	mu        sync.Mutex
	transport Transport
}

// CaptureLog turns NCCL's log on and into a pipe, and passes on what the user's settings asked for.
// Call it before NCCL or CUDA is loaded.
func CaptureLog(settings map[string]string) (*TransportLog, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	asked := strings.ToUpper(settings["NCCL_DEBUG"])
	level, subsystems := "INFO", "INIT"
	if isVerbose(asked) {
		level, subsystems = asked, cmp.Or(settings["NCCL_DEBUG_SUBSYS"], "INIT,BOOTSTRAP,ENV")
		if !strings.HasPrefix(subsystems, "^") {
			subsystems += ",INIT"
		}
	}
	l := &TransportLog{pipe: writer}
	go l.read(reader, asked, sync.OnceValue(func() io.Writer { return usersLog(settings["NCCL_DEBUG_FILE"]) }))
	return l, errors.Join(os.Setenv("NCCL_DEBUG", level), os.Setenv("NCCL_DEBUG_SUBSYS", subsystems),
		os.Setenv("NCCL_DEBUG_FILE", fmt.Sprintf("/proc/self/fd/%d", writer.Fd())))
}

func isVerbose(level string) bool { return slices.Contains([]string{"INFO", "ABORT", "TRACE"}, level) }

// usersLog opens NCCL_DEBUG_FILE as NCCL would have.
func usersLog(name string) io.Writer {
	hostname, _ := os.Hostname()
	hostname, _, _ = strings.Cut(hostname, ".")
	file, err := os.Create(strings.NewReplacer("%%", "%", "%h", hostname, "%p", strconv.Itoa(os.Getpid())).Replace(name))
	if err != nil {
		return os.Stderr
	}
	return file
}

func (l *TransportLog) read(log io.Reader, level string, user func() io.Writer) {
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		if isVerbose(level) || level == "WARN" && strings.Contains(line, " NCCL WARN ") {
			_, _ = io.WriteString(user(), line) // NCCL ignores such an error too
		}
		if match := connectionLine.FindStringSubmatch(line); match != nil {
			l.mu.Lock()
			l.transport = Transport{Name: match[1], GPUDirect: l.transport.GPUDirect || match[2] != ""}
			l.mu.Unlock()
		}
	}
}

// Transport returns the latest transport, and whether any connection had GPUDirect RDMA. NCCL does
// without it where a GPU is far from the NIC, and on older GPUs when it sends.
func (l *TransportLog) Transport() Transport {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.transport
}
