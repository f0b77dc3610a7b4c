package network

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// hub is the site of the bridge that joins the others.
const hub Site = 0

// Name returns the name of a site's namespace, as `ip netns` knows it.
func (n Network) Name(site Site) string { return fmt.Sprintf("%s-%d", n.Namespace, site) }

func namespacePath(name string) string { return filepath.Join("/var/run/netns", name) }

// CheckNamespaces says why this process cannot make a network of namespaces.
func CheckNamespaces() error {
	if os.Geteuid() != 0 {
		return errors.New("network namespaces need root")
	}
	for _, name := range []string{"ip", "nft"} {
		if _, err := findTool(name); err != nil {
			return err
		}
	}
	return nil
}

// Create makes the namespaces, if the network has any. After an error,
// [Network.Remove] removes those that it did make.
func (n Network) Create() error {
	if !n.Isolated() {
		return nil
	}
	if err := CheckNamespaces(); err != nil {
		return err
	}
	var namespaces strings.Builder
	for site := range Site(sites + 1) {
		fmt.Fprintf(&namespaces, "netns add %s\n", n.Name(site))
	}
	if err := ip(namespaces.String()); err != nil {
		return err
	}
	if n.RoundTrip == 0 {
		if err := n.At(hub, func() error { return ip(n.hubScript()) }); err != nil {
			return err
		}
	}
	for site := Site(1); site <= sites; site++ {
		if err := n.At(site, func() error { return ip(n.siteScript(site)) }); err != nil {
			return err
		}
	}
	return nil
}

func (n Network) hubScript() string {
	var script strings.Builder
	script.WriteString("link add name hub up type bridge\n")
	for site := Site(1); site <= sites; site++ {
		fmt.Fprintf(&script, "link add name site%d type veth peer name wan netns %s\n", site, n.Name(site))
		fmt.Fprintf(&script, "link set dev site%d master hub up\n", site)
	}
	return script.String()
}

func (n Network) siteScript(site Site) string {
	var script strings.Builder
	if n.RoundTrip != 0 {
		fmt.Fprintf(&script, "tuntap add dev wan mode tun\nlink set dev wan mtu %d txqueuelen %d\n", mtu, inFlight)
	}
	for host := uint8(1); host <= hosts; host++ {
		fmt.Fprintf(&script, "address add %s/16 dev wan\n", n.Address(site, host))
	}
	return script.String() + "link set dev lo up\nlink set dev wan up\n"
}

// Remove removes whichever of the namespaces exist.
func (n Network) Remove() error {
	if !n.Isolated() {
		return nil
	}
	var errs []error
	for site := range Site(sites + 1) {
		if _, err := os.Stat(namespacePath(n.Name(site))); !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, ip("netns delete "+n.Name(site)+"\n"))
		}
	}
	return errors.Join(errs...)
}

func ip(script string) error { return runTool(script, "ip", "-batch", "-") }

func runTool(input, name string, args ...string) error {
	program, err := findTool(name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, strings.TrimSpace(string(output)))
	}
	return nil
}

func findTool(name string) (string, error) {
	for _, candidate := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if program, err := exec.LookPath(candidate); err == nil {
			return program, nil
		}
	}
	return "", fmt.Errorf("network namespaces need the program %s; install it with: apt-get install iproute2 nftables", name)
}
