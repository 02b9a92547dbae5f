package rendezvous

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"gocomm/internal/job/wire"
)

// The requests of PyTorch's TCPStore, from version 2.2. Before that there was no validate, and each of
// the others was one lower.
const (
	opValidate = 0
	opSet      = 1
	opGet      = 3
	opWait     = 6

	validationMagic = 0x3C85F7CE
)

const (
	// storeKey is overwritten by each job. Keys outlive a restart, so a rank may first read an earlier job's.
	// It then fails to connect, and reads the key again.
	storeKey      = "/gocomm/rank0"
	maxValueBytes = 1 << 16
)

// agentStore is the rendezvous where torchrun's agent holds MASTER_PORT. Rank 0 listens on another
// port, and puts that and a random token in the agent's store.
type agentStore struct {
	address, secret, hostname string
	oneHost                   bool
}

type storedEndpoint struct {
	wire.Endpoint
	Token string
}

func (s agentStore) Secret() string { return s.secret }

func (s agentStore) Listen(ctx context.Context) (net.Listener, string, error) {
	listener, endpoint, err := wire.ListenOnAnyPort(s.hostname, s.oneHost)
	if err != nil {
		return nil, "", err
	}
	stored, err := s.exchange(ctx, &storedEndpoint{endpoint, rand.Text()})
	if err != nil {
		return nil, "", errors.Join(err, listener.Close())
	}
	return listener, stored.Token + env("GOCOMM_TOKEN"), nil
}

func (s agentStore) Find(ctx context.Context) ([]string, string, error) {
	stored, err := s.exchange(ctx, nil)
	if err != nil {
		return nil, "", err
	}
	own := wire.Host{Namespace: wire.Namespace(), Addresses: wire.OwnAddresses()}
	return stored.RoutesFrom(own), stored.Token + env("GOCOMM_TOKEN"), nil
}

// exchange sets the key if it is given a value, waits until the key has one, and returns that.
func (s agentStore) exchange(ctx context.Context, set *storedEndpoint) (stored storedEndpoint, err error) {
	value, err := s.request(ctx, set)
	if err == nil {
		err = json.Unmarshal(value, &stored)
	}
	if err != nil {
		return stored, fmt.Errorf("no address for rank 0 in torchrun's store at %s: %w", s.address, err)
	}
	return stored, nil
}

func (s agentStore) request(ctx context.Context, set *storedEndpoint) ([]byte, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.address)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	var request []byte
	var shift byte
	if agentIsOld() {
		shift = 1
	} else {
		request = binary.LittleEndian.AppendUint32([]byte{opValidate}, validationMagic)
	}
	if set != nil {
		value, err := json.Marshal(set)
		if err != nil {
			return nil, err
		}
		request = appendString(appendString(append(request, opSet-shift), storeKey), string(value))
	}
	request = appendString(binary.LittleEndian.AppendUint64(append(request, opWait-shift), 1), storeKey)
	if err := roundTrip(conn, request, new(byte)); err != nil {
		return nil, err
	}
	var length uint64
	if err := roundTrip(conn, appendString([]byte{opGet - shift}, storeKey), &length); err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(conn, int64(min(length, maxValueBytes))))
}

// agentIsOld recognizes PyTorch up to 2.1 by the variable that its agent sets. The store has no way to ask.
func agentIsOld() bool {
	_, old := os.LookupEnv("NCCL_ASYNC_ERROR_HANDLING")
	_, current := os.LookupEnv("TORCH_NCCL_ASYNC_ERROR_HANDLING")
	return old && !current
}

func appendString(request []byte, text string) []byte {
	return append(binary.LittleEndian.AppendUint64(request, uint64(len(text))), text...)
}

func roundTrip(conn net.Conn, request []byte, reply any) error {
	if _, err := conn.Write(request); err != nil {
		return err
	}
	return binary.Read(conn, binary.LittleEndian, reply)
}
