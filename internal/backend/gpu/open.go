package gpu

import (
	"cmp"
	"errors"
	"sync/atomic"

	"gocomm/cuda"
	"gocomm/internal/backend"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/job/bootstrap"
	"gocomm/internal/job/ncclenv"
	"gocomm/internal/words"
	"gocomm/nccl"
)

var errNoID = errors.New("the group's first rank could not make an NCCL unique ID")

// process is what the communicators of one rank share.
type process struct {
	job          *job.Job
	library      nccl.Library
	cudaVersion  string
	device       cuda.Device
	context      *cuda.Context
	heap         heap
	staging      staging
	kernel       copyKernel
	lineUpBuffer cuda.Address
	// oldestGPU is the lowest compute capability in the job.
	oldestGPU int
	options   backend.Options
	// freeAtOpen is the GPU's free memory before any communicator.
	freeAtOpen int64
	// users counts the open communicators.
	users atomic.Int32
}

// Open gives each rank a GPU. All ranks call it, and every one must see a GPU.
func Open(j *job.Job, options backend.Options) (backend.Backend, error) {
	if ncclenv.Settings()["NCCL_COMM_BLOCKING"] == "0" {
		return nil, fault.Usage.Errorf("NCCL_COMM_BLOCKING=0 lets NCCL return before it has enqueued a call, which cannot be timed; unset it")
	}
	p := &process{job: j, options: options}
	if err := p.chooseDevice(j.LocalRank, options.GPU); err != nil {
		return nil, err
	}
	own := newPlacement(j, p.Info())
	if err := job.Require(j, own, func(all []placement) string { return cmp.Or(mixedVersions(all), sharedGPU(all, j.Launch)) }); err != nil {
		return nil, err
	}
	if err := p.openDevice(); err != nil {
		return nil, err
	}
	oldest, err := j.Max(-float64(p.device.Capability))
	if err != nil {
		return nil, err
	}
	p.oldestGPU = int(-oldest[0])
	return p, nil
}

// Connect copies the group, which keeps its barriers apart from the messages by which ranks agree.
func (p *process) Connect(ranks bootstrap.Group) (backend.Comm, error) {
	own, err := ranks.Split(0, ranks.Rank())
	if err != nil {
		return nil, err
	}
	return newComm(p, own, p.connectByID)
}

// Describe returns as much as it can of what Open would give a rank, without using the GPU.
func Describe(localRank int) (backend.Info, error) {
	if err := Probe(); err != nil {
		return backend.Info{}, err
	}
	var p process
	err := p.chooseDevice(localRank, nil)
	info := p.Info()
	if p.library.Path == "" {
		info.NCCLVersion = ""
	}
	if p.device.PCIBusID == "" {
		info.Device = nil
	}
	return info, err
}

// chooseDevice also suits a launcher that shows each task one GPU, which is then device 0.
func (p *process) chooseDevice(localRank int, chosen *backend.ChosenGPU) error {
	count, err := cuda.DeviceCount()
	if err != nil {
		return err
	}
	ordinal := localRank % max(count, 1)
	if chosen != nil {
		ordinal = chosen.Ordinal
	}
	if chosen != nil && ordinal >= count {
		return fault.Usage.Errorf("%s leads to device %d, and this rank sees %s", chosen.Setting, ordinal, words.Count(count, "GPU"))
	}
	var errs [3]error // Describe reports whichever of these work
	p.device, errs[0] = cuda.GetDevice(ordinal)
	p.cudaVersion, errs[1] = cuda.DriverVersion()
	p.library, errs[2] = nccl.Load()
	return errors.Join(errs[:]...)
}

func (p *process) openDevice() (err error) {
	p.context, err = p.device.Retain()
	if err != nil {
		return err
	}
	p.heap.driver = p.context
	return p.context.Do(func() (err error) {
		p.lineUpBuffer, err = p.context.Alloc(lineUpBytes)
		if err != nil {
			return err
		}
		if err := p.staging.open(p.context); err != nil {
			return err
		}
		if p.options.Tensors {
			if err := p.kernel.load(p.context); err != nil {
				return err
			}
		}
		p.freeAtOpen, _, err = p.context.Memory()
		return err
	})
}

// release gives the device up when the last communicator closes.
func (p *process) release() error {
	if p.users.Add(-1) > 0 {
		return nil
	}
	err := p.context.Do(func() error {
		return errors.Join(p.kernel.unload(), p.staging.close(p.context), p.context.Free(p.lineUpBuffer))
	})
	return errors.Join(err, p.context.Release())
}

func (p *process) HasCTAPolicy(policy int) bool { return p.library.Version.HasCTAPolicy(policy) }

func (p *process) Info() backend.Info {
	d := p.device
	return backend.Info{
		Backend: backend.NCCL, NCCLVersion: p.library.Version.String(), NCCLPath: p.library.Path, CUDAVersion: p.cudaVersion,
		Device:         &backend.Device{Ordinal: d.Ordinal, Name: d.Name, UUID: d.UUID, PCIBusID: d.PCIBusID},
		RejectsTunings: p.library.Version.Major > 2 || p.library.Version.Minor >= 24,
	}
}
