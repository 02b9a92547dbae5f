package rendezvous

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"gocomm/internal/job/launcher"
)

// meeting describes the rendezvous under some variables, and no others of a launcher's.
func meeting(t *testing.T, env string) (description, secret string) {
	theirs := regexp.MustCompile(`^(SLURM_|OMPI_|PMI|MPI_|TORCH|PET_|MASTER_|GOCOMM_|LOCAL_|RANK=|WORLD_SIZE=)`)
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); theirs.MatchString(setting) {
			t.Setenv(name, "")
		}
	}
	for setting := range strings.FieldsSeq(env) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	launch := launcher.Detect()
	if err := launch.Validate(); err != nil {
		return err.Error(), ""
	}
	r, err := For(launch, "h")
	description = fmt.Sprintf("%d/%d ", launch.Rank, launch.Size)
	switch r := r.(type) {
	case fixed:
		return description + fmt.Sprint(r.listen, r.dial), r.Secret()
	case agentStore:
		return description + fmt.Sprint("store ", r.address, " ", r.oneHost), r.Secret()
	}
	return description + fmt.Sprint(err), ""
}

const (
	bare     = "RANK=1 WORLD_SIZE=4 MASTER_PORT=29500 "
	torchrun = bare + "MASTER_ADDR=n1 TORCHELASTIC_RUN_ID=none "
	srun     = "SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0 SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NODELIST=r[1-2]n[03,09-11],login "
	mpirun   = "OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_RANK=5 "
)

func TestWhereEachLaunchersRanksMeet(t *testing.T) {
	for env, want := range map[string]string{
		"":                             `^0/0 <nil>$`,
		"WORLD_SIZE=1":                 `^0/1 <nil>$`,
		bare + "MASTER_ADDR=n1":        `^1/4 \[:29500\] \[n1:29500\]$`,
		bare + "MASTER_ADDR=[fd00::1]": `^1/4 \[:29500\] \[\[fd00::1\]:29500\]$`,
		bare + "MASTER_ADDR=localhost": `^1/4 \[127.0.0.1:29500\] \[127.0.0.1:29500\]$`,
		bare + "MASTER_ADDR=::1":       `^1/4 \[\[::1\]:29500\]`,
		bare + "MASTER_ADDR=n1 LOCAL_WORLD_SIZE=4": `^1/4 \[127.0.0.1:29500\] \[127.0.0.1:29500\]$`,
		bare + "MASTER_ADDR=n1 MASTER_PORT=70000":  `MASTER_PORT is "70000"`,
		bare:                    `need MASTER_ADDR and MASTER_PORT`,
		"WORLD_SIZE=2":          `WORLD_SIZE is 2, so RANK must be a number from 0 to 1, but it is ""`,
		"WORLD_SIZE=2 RANK=2":   `RANK must be`,
		"WORLD_SIZE=two RANK=0": `WORLD_SIZE is "two"`,
		torchrun:                `^1/4 \[:29500\] \[n1:29500\]$`,
		torchrun + "TORCHELASTIC_USE_AGENT_STORE=True":                           `^1/4 store n1:29500 false$`,
		torchrun + srun + "PET_NNODES=2":                                         `^1/4 \[:29500\]`,
		bare + "MASTER_ADDR=n1 PET_NNODES=2 PET_NODE_RANK=1":                     `^1/2 \[:29500\]`,
		"PET_NNODES=3 PET_NODE_RANK=2 PET_MASTER_ADDR=j-0 PET_MASTER_PORT=23456": `^2/3 \[:23456\] \[j-0:23456\]$`,
		"PET_NNODES=1:4":                        `PET_NNODES is "1:4"`,
		srun:                                    `^0/2 \[(:[23]\d{4} ?){4}\] \[(r1n03:\d+ ?){4}\]$`,
		srun + bare + "MASTER_ADDR=10.0.0.1":    `^0/2 \[:29500 .*\[r1n03:29500 10.0.0.1:29500 `,
		srun + "SLURM_STEP_NUM_NODES=1":         `^0/2 \[@gocomm-`,
		srun + "SLURM_STEP_NUM_TASKS=1 " + bare: `^1/4 the ranks need`,
		mpirun + "OMPI_COMM_WORLD_LOCAL_SIZE=8": `^5/8 \[@gocomm-`,
		mpirun + srun:                           `^5/8 the ranks need MASTER_ADDR`,
		mpirun + bare + "MASTER_ADDR=n1":        `^5/8 \[:29500\]`,
	} {
		if got, _ := meeting(t, env); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s: got %s, want %s", env, got, want)
		}
	}
}

func TestOnlyOneJobsRanksShareASecret(t *testing.T) {
	for job, others := range map[string][]string{
		bare + "MASTER_ADDR=n1 GOCOMM_TOKEN=a ": {"GOCOMM_TOKEN=b", "GOCOMM_TOKEN=", "MASTER_PORT=29501"},
		torchrun:                                {"TORCHELASTIC_RUN_ID=other", "GOCOMM_TOKEN=a"},
		mpirun + bare + "MASTER_ADDR=n1 ":       {"OMPI_MCA_orte_precondition_transports=1f-2e", "PMIX_NAMESPACE=7"},
		srun:                                    {"SLURM_STEP_ID=1", "SLURM_JOB_ID=8", "GOCOMM_TOKEN=a"},
	} {
		_, own := meeting(t, job)
		if _, peer := meeting(t, job+"RANK=2 SLURM_PROCID=1"); peer != own {
			t.Errorf("%s: two ranks differ", job)
		}
		for _, other := range others {
			if _, secret := meeting(t, job+other); secret == own {
				t.Errorf("%s: %s changes nothing", job, other)
			}
		}
	}
}
