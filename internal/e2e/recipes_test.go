package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// recipeNode is a host with two simulated GPUs and no MPI.
func recipeNode(settings ...string) []string {
	return append([]string{noMPI, simulated(currentNCCL), "SIM_GPUS=2", "SIM_MBPS=20", "SIM_SOCKET_DIR=" + built}, settings...)
}

// installHealthcheck returns the path of a copy with its settings beside it.
func installHealthcheck(t *testing.T, dir string, settings ...string) string {
	path := dir + "/healthcheck"
	if err := os.Symlink(script(t, "slurm/healthcheck"), path); err != nil {
		t.Fatal(err)
	}
	writeFile(t, path+".conf", fmt.Sprintf("gocomm=%s log=%s/log options=(%s)\nexport SLURM_CONF=/run/slurmlab/slurm.conf %s\n",
		gocomm, dir, lenientThresholds, strings.Join(recipeNode(settings...), " ")))
	return path
}

func TestSLURMDrainsANodeWithItsCause(t *testing.T) {
	t.Parallel()
	const awaitDrain = `until sinfo -h -o %T | grep -q drain; do sleep 0.2; done; sinfo -h -o 'reason: %E'`
	t.Run("as HealthCheckProgram", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		check := installHealthcheck(t, dir, "SIM_INIT_ERROR=999")
		inSLURM(t, dir, awaitDrain, "SLURMLAB_CONF=HealthCheckInterval=2\nHealthCheckNodeState=IDLE\nHealthCheckProgram="+check).
			succeeds().shows(`^reason: gocomm: .*driver`)
	})
	t.Run("as Prolog", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		check := installHealthcheck(t, dir)
		o := inSLURM(t, dir, `srun echo first job ran && cat log && echo export SIM_FAULT=wrong >>healthcheck.conf &&
			sbatch -o second --wrap 'echo second job ran' && `+awaitDrain+`; ! grep -s 'second job ran' second`, "SLURMLAB_CONF=BatchStartTimeout=100\nProlog="+check).succeeds()
		o.shows(`^first job ran`)
		o.shows(`^healthy: 2 ranks`)
		o.shows(`^reason: gocomm: .*wrong data`)
	})
	t.Run("as Prolog, not beside a job that has passed it", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		check := installHealthcheck(t, dir)
		inSLURM(t, dir, `srun -n 1 sh -c 'touch running; until [ -e finished ]; do sleep 0.1; done' &
			until [ -e running ]; do sleep 0.1; done; echo export SIM_FAULT=wrong >>healthcheck.conf
			srun -n 1 echo second job ran; touch finished; wait`, "SLURMLAB_CONF=SelectTypeParameters=CR_CPU\nBatchStartTimeout=100\nProlog="+check).
			succeeds().shows(`^second job ran`)
	})
	t.Run("not while a job runs or after an administrator has", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		installHealthcheck(t, dir, "SIM_INIT_ERROR=999")
		o := inSLURM(t, dir, `set -e; salloc -Q env -u SLURM_JOB_ID ./healthcheck --wait; sinfo -h -o 'first: %E'
			scontrol update NodeName=n1 State=DRAIN Reason=repairs; ./healthcheck --wait; sinfo -h -o 'then: %E'`).succeeds()
		o.shows(`^first: none`)
		o.shows(`^then: repairs`)
	})
}

// The script's settings replace SLURM's commands here, to fix the order in which two jobs reach their prologs.
func TestNoJobStartsOnANodeThatFailsItsProlog(t *testing.T) {
	t.Parallel()
	const commands = `
		squeue() { cat jobs; }
		sinfo() { if [[ $* == *%E ]]; then cat reason; elif [[ -e reason ]]; then echo draining; fi; }
		scontrol() { echo "${4#Reason=}" >reason; }
		timeout() {
			[[ $3 != nvidia-smi ]] || { cat pids; return; }
			source during; [[ ! -e sound ]] || return 0; echo "gocomm: slow"; return 7
		}
		log=log`
	const first, second = `SLURM_JOB_ID=1 ./healthcheck; echo "first $?"; `, `SLURM_JOB_ID=2 ./healthcheck; echo "second $?"; `
	const both, firstPassed = `printf '1@9:00\n2@9:00\n' >jobs; `, `touch sound; ` + first + `rm sound; `
	for name, c := range map[string]struct{ code, want string }{
		"another job arrives during the check": {
			`echo 1@9:00 >jobs; echo 'echo 2@9:00 >>jobs; touch checking; until [ -e log.prolog-2 ]; do sleep 0.05; done' >during
			(` + first + `) & until [ -e checking ]; do sleep 0.05; done; ` + second + `wait; `,
			"first 1,gocomm: slow,second 1",
		},
		"two jobs arrive together":             {both + `(` + first + `) & (` + second + `) & wait; `, "first 1,gocomm: slow,second 1"},
		"the other job's prolog has not begun": {both + first + second, "first 1,gocomm: slow,second 1"},
		"the other job has just passed":        {both + firstPassed + second, "first 0,log.started-1@9:00,log.started-2@9:00,second 0"},
		"the other job passed, and was requeued": {
			both + firstPassed + `printf '1@9:30\n2@9:30\n' >jobs; ` + second, "first 0,gocomm: slow,log.started-1@9:00,second 1",
		},
		"the other job has ended": {
			both + firstPassed + `echo 2@9:00 >jobs; touch sound; ` + second, "first 0,log.started-2@9:00,second 0",
		},
		"the other job uses a GPU without a prolog": {both + `echo 4321 >pids; ` + first, "first 0,log.started-1@9:00"},
		"nvidia-smi prints an error":                {both + `echo 'GPU 3 is lost' >pids; ` + first, "first 1,gocomm: slow"},
		"a job arrives during a periodic check": {
			`touch jobs; echo 'echo 2@9:00 >jobs; touch checking; until [ -e log.prolog-2 ]; do sleep 0.05; done' >during
			./healthcheck --wait & until [ -e checking ]; do sleep 0.05; done; echo 'touch sound' >next; mv next during; ` + second + `wait; `,
			"gocomm: slow,second 1",
		},
	} {
		dir := t.TempDir()
		writeFile(t, installHealthcheck(t, dir)+".conf", commands)
		writeFile(t, dir+"/scenario", "touch during pids; "+c.code+"cat reason 2>/dev/null; ls log.* 2>/dev/null")
		if got := shell(t, dir, "timeout 60 sh scenario | sort | paste -sd,"); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

type container struct {
	Command []string
	Env     []struct {
		Name, Value string
		ValueFrom   struct {
			FieldRef struct {
				FieldPath string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
}

type manifest struct {
	Metadata struct{ Name string }
	Spec     struct {
		Completions, Parallelism int
		InitContainers           []container `yaml:"initContainers"`
		Template                 struct {
			Spec struct {
				Subdomain  string
				Containers []container
			}
		}
	}
}

func readManifests(t *testing.T, name string) (all []manifest) {
	decoder := yaml.NewDecoder(bytes.NewReader(readFile(t, script(t, "kubernetes/"+name))))
	for {
		var m manifest
		if err := decoder.Decode(&m); errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		all = append(all, m)
	}
}

// inPod returns the container's command, with the variables that it would have in the pod of that index.
func (c container) inPod(t *testing.T, index int, inherited ...string) launch {
	fields := map[string]string{
		"spec.nodeName": fmt.Sprint("node", index), "metadata.labels['batch.kubernetes.io/controller-uid']": t.Name(),
		"metadata.annotations['batch.kubernetes.io/job-completion-index']": fmt.Sprint(index),
	}
	env := recipeNode(inherited...)
	for _, v := range c.Env {
		value := v.Value
		if path := v.ValueFrom.FieldRef.FieldPath; path != "" {
			value = fields[path]
		}
		env = append(env, v.Name+"="+value)
	}
	if c.Command[0] != "gocomm" {
		t.Fatalf("the command is %q", c.Command)
	}
	return launch{args: strings.Join(c.Command[1:], " ") + " " + lenientThresholds, env: env}
}

func TestTheInitContainerChecksItsOwnPod(t *testing.T) {
	t.Parallel()
	c := readManifests(t, "init-container.yaml")[0].Spec.InitContainers[0]
	c.inPod(t, 3, "WORLD_SIZE=32", "RANK=3", "PET_NNODES=4", "PET_NODE_RANK=3", "PET_NPROC_PER_NODE=8").run(t).
		succeeds().shows(`^healthy: 2 ranks on 1 host`)
	if o := c.inPod(t, 3, "SIM_FAULT=wrong").run(t); o.code != 8 || !strings.Contains(o.stdout, "node3") {
		o.fatalf("want wrong data on node3")
	}
}

func TestTheIndexedJobsPodsFormOneJob(t *testing.T) {
	t.Parallel()
	manifests := readManifests(t, "indexed-job.yaml")
	service, job := manifests[0], manifests[1]
	spec := job.Spec.Template.Spec
	addr, port := master(t)
	var pods []launch
	for index := range job.Spec.Completions {
		pod := spec.Containers[0].inPod(t, index, "SIM_GPUS=4", "CUDA_VISIBLE_DEVICES="+[]string{"0,1", "2,3"}[index])
		firstPod := "MASTER_ADDR=" + job.Metadata.Name + "-0." + service.Metadata.Name
		if !slices.Contains(pod.env, firstPod) || spec.Subdomain != service.Metadata.Name || job.Spec.Parallelism != job.Spec.Completions {
			t.Fatalf("the pods would not all find the first: %+v", job)
		}
		pod.env = append(pod.env, addr, port) // in place of the cluster's DNS
		pods = append(pods, pod)
	}
	together(t, pods...).succeeds().shows(`^healthy: 4 ranks`)
}

// directive returns what follows a prefix on the one line of a recipe that starts with it.
func directive(t *testing.T, name, prefix string) string {
	found := regexp.MustCompile(`(?m)^`+prefix+`(.*)`).FindAllStringSubmatch(string(readFile(t, script(t, name))), -1)
	if len(found) != 1 {
		t.Fatalf("%s has %d lines that start with %q", name, len(found), prefix)
	}
	return found[0][1]
}

// runDockerfile builds in a checkout, and runs the image's default command from what it installed.
func runDockerfile(t *testing.T, checkout string) {
	const name = "docker/Dockerfile"
	image := t.TempDir()
	shell(t, checkout, strings.ReplaceAll(directive(t, name, "RUN "), "/out", image))
	command := strings.Fields(strings.NewReplacer("[", "", "]", "", `"`, "", ",", "").Replace(directive(t, name, "ENTRYPOINT") + directive(t, name, "CMD")))
	launch{
		program: filepath.Join(image, "usr/local/bin", command[0]), args: strings.Join(command[1:], " ") + " " + lenientThresholds, env: recipeNode(),
	}.run(t).succeeds().shows(`^healthy: 2 ranks`)
}

func TestTheSystemdServiceWritesGauges(t *testing.T) {
	t.Parallel()
	const unit = "systemd/gocomm-check.service"
	dir := t.TempDir()
	command := strings.Replace(directive(t, unit, "ExecStart="), "/usr/local/bin/gocomm", gocomm, 1)
	start := writeFile(t, dir+"/start", "OPTIONS='"+lenientThresholds+"'; "+command)
	for setting, healthy := range map[string]string{"SIM_CALL_US=0": "1", "SIM_INIT_ERROR=999": "0"} {
		o := launch{program: "sh", args: start, env: recipeNode(setting, "TEXTFILE_DIR="+dir)}.run(t)
		if gauges := string(readFile(t, dir+"/gocomm.prom")); !strings.Contains(gauges, "\ngocomm_check_healthy "+healthy+"\n") {
			o.fatalf("with %s:\n%s", setting, gauges)
		}
	}
	for answer, runs := range map[string]string{"": "runs", "4711": "skips", "Failed to initialize NVML": "runs"} {
		writeFile(t, dir+"/nvidia-smi", "#!/bin/sh\necho "+answer)
		if got := shell(t, dir, "chmod +x nvidia-smi; PATH=$PWD:$PATH; "+directive(t, unit, "ExecCondition=")+" && echo runs || echo skips"); got != runs {
			t.Errorf("when nvidia-smi says %q, the service %s", answer, got)
		}
	}
}
