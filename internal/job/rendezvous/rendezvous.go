// Package rendezvous works out where the ranks of a job without MPI meet, under each launcher.
package rendezvous

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gocomm/internal/job/bootstrap/tcpgroup"
	"gocomm/internal/job/launcher"
	"gocomm/internal/job/wire"
)

// busyPortTimeout is how long rank 0 waits for its port. Another job of gocomm's holds it only until
// its ranks have joined.
const busyPortTimeout = 5 * time.Second

// For returns nil for a job of one rank.
func For(launch launcher.Launch, hostname string) (tcpgroup.Rendezvous, error) {
	oneHost := OneHost(launch)
	switch {
	case launch.Child != nil:
		return inherited{launch.Child}, nil
	case launch.Size == 1 || !launch.Launched():
		return nil, nil
	case launch.Size == 0:
		return nil, fmt.Errorf("%s does not say how many ranks there are", launch.Name)
	case launch.UnderSrun():
		return underSrun(launch.Rank, oneHost)
	case launch.Kind == launcher.MPI && launch.LocalSize == launch.Size:
		return local(secret(fmt.Sprint(launcher.MpirunPID()), mpirunKey(launch))), nil
	}
	host, port, err := master()
	if err != nil {
		return nil, err
	}
	if launch.Kind == launcher.Torchrun && env("TORCHELASTIC_USE_AGENT_STORE") == "True" {
		address := net.JoinHostPort(host, port)
		return agentStore{address: address, secret: secret(address, env("TORCHELASTIC_RUN_ID")), hostname: hostname, oneHost: oneHost}, nil
	}
	f := fixed{listen: []string{":" + port}, token: secret(port, env("TORCHELASTIC_RUN_ID"), mpirunKey(launch))}
	if address, _ := netip.ParseAddr(host); oneHost && !address.IsLoopback() {
		host = wire.Loopback.String()
	}
	f.dial = []string{net.JoinHostPort(host, port)}
	if oneHost {
		f.listen = f.dial
	}
	return f, nil
}

// OneHost reports whether the launcher's variables show that all its processes share a loopback interface.
// It resolves no name: many hosts give their own a loopback address.
func OneHost(launch launcher.Launch) bool {
	switch {
	case !launch.Launched() || launch.Size == 1 || launch.Size > 0 && launch.LocalSize == launch.Size:
		return true
	case launch.UnderSrun():
		return env("SLURM_STEP_NUM_NODES") == "1"
	case launch.Kind == launcher.MPI: // its MASTER_ADDR may be left over from something else
		return false
	}
	host, _, _ := master()
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

func env(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// secret joins what identifies a job to the user's token, if there is one.
func secret(identity ...string) string { return fmt.Sprintf("%q %q", identity, env("GOCOMM_TOKEN")) }

// mpirunKey is the same on all the ranks of one mpirun. Open MPI makes the second part at random.
func mpirunKey(launch launcher.Launch) string {
	if launch.Kind != launcher.MPI { // each host's torchrun may have an mpirun of its own above it
		return ""
	}
	return env("PMIX_NAMESPACE") + " " + env("OMPI_MCA_orte_precondition_transports")
}

// master returns rank 0's address as PyTorch's variables give it.
func master() (host, port string, err error) {
	host = strings.Trim(cmp.Or(env("MASTER_ADDR"), env("PET_MASTER_ADDR")), "[]")
	text := cmp.Or(env("MASTER_PORT"), env("PET_MASTER_PORT"))
	if host == "" || text == "" {
		return "", "", errors.New("the ranks need MASTER_ADDR and MASTER_PORT to find each other. Set them to rank 0's host and a free port")
	}
	number, err := strconv.ParseUint(text, 10, 16)
	if err != nil || number == 0 {
		return "", "", fmt.Errorf("MASTER_PORT is %q, which is not a port from 1 to 65535", text)
	}
	return host, fmt.Sprint(number), nil
}

// underSrun meets on the step's first node. SLURM gives no port, so a few follow from the step's number.
func underSrun(rank int, oneHost bool) (tcpgroup.Rendezvous, error) {
	const firstPort, ports, attempts = 20000, 12000, 4 // below those that Linux picks from
	step := env("SLURM_CLUSTER_NAME") + " " + env("SLURM_JOB_ID") + "." + env("SLURM_STEP_ID")
	if oneHost {
		return local(secret(step)), nil
	}
	hosts := []string{firstNode(env("SLURM_STEP_NODELIST"))}
	if hosts[0] == "" {
		return nil, fmt.Errorf("rank %d cannot find rank 0, because srun has not set SLURM_STEP_NODELIST", rank)
	}
	if host := env("MASTER_ADDR"); host != "" && host != hosts[0] { // a node's name need not resolve
		hosts = append(hosts, host)
	}
	var candidates []string
	if port := env("MASTER_PORT"); port != "" {
		candidates = append(candidates, port)
	}
	for i := range attempts {
		candidates = append(candidates, fmt.Sprint(firstPort+crc32.ChecksumIEEE(fmt.Append(nil, i, step))%ports))
	}
	f := fixed{token: secret(step)}
	for _, port := range candidates {
		f.listen = append(f.listen, ":"+port)
		for _, host := range hosts {
			f.dial = append(f.dial, net.JoinHostPort(host, port))
		}
	}
	return f, nil
}

// firstNode returns gpu03 for "gpu[03-04,09],login".
func firstNode(list string) string {
	expanded := regexp.MustCompile(`\[(\d+)[^\]]*\]`).ReplaceAllString(list, "$1")
	first, _, _ := strings.Cut(expanded, ",")
	return first
}

// fixed is a rendezvous that every rank knows from the start. Rank 0 takes the first address that is free.
type fixed struct {
	listen, dial []string
	token        string
}

// local needs no port, and only the job's own user can connect.
func local(token string) fixed {
	addresses := []string{wire.LocalAddress("root", token)}
	return fixed{addresses, addresses, token}
}

func (f fixed) Secret() string                                 { return f.token }
func (f fixed) Find(context.Context) ([]string, string, error) { return f.dial, f.token, nil }

func (f fixed) Listen(ctx context.Context) (listener net.Listener, token string, err error) {
	ctx, cancel := context.WithTimeout(ctx, busyPortTimeout)
	defer cancel()
	for {
		for _, address := range f.listen {
			listener, err = wire.Listen(address)
			if err == nil {
				return listener, f.token, nil
			}
		}
		if ctx.Err() != nil || !errors.Is(err, syscall.EADDRINUSE) {
			return nil, "", fmt.Errorf("rank 0 cannot open the job's port: %w. Set MASTER_PORT to a free one", err)
		}
		time.Sleep(wire.RouteDelay)
	}
}

// inherited is the rendezvous of the ranks that -g starts.
type inherited struct{ *launcher.Child }

func (c inherited) Secret() string                                 { return c.Token }
func (c inherited) Find(context.Context) ([]string, string, error) { return c.Addresses, c.Token, nil }

func (c inherited) Listen(context.Context) (net.Listener, string, error) {
	file := os.NewFile(uintptr(c.ListenerFD), "rank 0's listener")
	listener, err := net.FileListener(file)
	return listener, c.Token, errors.Join(err, file.Close())
}
