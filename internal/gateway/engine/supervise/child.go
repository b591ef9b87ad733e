package supervise

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// gracePeriod is the time between SIGTERM and SIGKILL.
const gracePeriod = 5 * time.Second

// Child is a process that does not outlive this one. It has a group of its own,
// so that Ctrl-C does not end it while gasket is still finishing its streams.
type Child struct {
	// Running ends when the process does, or when it is asked to.
	Running context.Context
	cancel  context.CancelFunc
	exit    chan error
}

// StartChild starts a command. The caller must call Stop once, unless there is an error.
func StartChild(ctx context.Context, command *exec.Cmd) (*Child, error) {
	c := &Child{exit: make(chan error, 1)}
	c.Running, c.cancel = context.WithCancel(ctx)
	command.SysProcAttr = attributes()
	command.WaitDelay = time.Second // A grandchild may hold the output open.
	started := make(chan error)
	go func() {
		// Linux sends its parent-death signal when the thread that started the child ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer c.cancel()
		if err := command.Start(); err != nil {
			started <- err
			return
		}
		release := guard(command.Process.Pid)
		started <- nil
		exit := c.wait(command)
		release()
		c.exit <- exit
	}()
	return c, <-started
}

func (c *Child) wait(command *exec.Cmd) error {
	exited := make(chan error, 1)
	go func() { exited <- command.Wait() }()
	select {
	case err := <-exited:
		return cmp.Or(err, errors.New("exit status 0"))
	case <-c.Running.Done():
	}
	group := -command.Process.Pid
	_ = syscall.Kill(group, syscall.SIGTERM) // It may have just gone.
	defer time.AfterFunc(gracePeriod, func() { _ = syscall.Kill(group, syscall.SIGKILL) }).Stop()
	return cmp.Or(<-exited, errors.New("stopped"))
}

// Stop ends the process if it still runs, and returns how it ended.
func (c *Child) Stop() error {
	c.cancel()
	return <-c.exit
}

// guard puts a shell into the child's group, which kills that group once its input closes: when release
// is called, or when gasket dies, even by SIGKILL. That covers macOS, and a program that is a wrapper.
func guard(group int) (release func()) {
	shell := exec.Command("/bin/sh", "-c", "trap '' TERM; read line; kill -KILL 0")
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	input, err := shell.StdinPipe()
	if err != nil || shell.Start() != nil {
		return func() {} // A container may have no shell, but it has Linux's own means.
	}
	return func() {
		_ = input.Close()
		_ = shell.Wait()
	}
}
