//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// browser is a tab of headless Chromium where the cluster's clients are.
type browser struct {
	cluster
	ctx context.Context
}

func (c cluster) browse() browser {
	c.t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		pgtest.Missing(c.t, fmt.Errorf("make e2e installs Chromium: %w", err))
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(patience))
	// The labs' leases need the processor more than it does.
	wrapper := []string{"-n", "10"}
	if c.Network.Isolated() {
		// chromedp starts it from a thread of its own, which At cannot put in the namespace.
		wrapper = append(wrapper, "ip", "netns", "exec", c.ClientNamespace())
	}
	options = append(options, chromedp.ModifyCmdFunc(func(cmd *exec.Cmd) {
		wrapped := exec.Command("nice", append(wrapper, cmd.Args...)...)
		cmd.Path, cmd.Args, cmd.SysProcAttr = wrapped.Path, wrapped.Args, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	}))
	allocator, free := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, quit := chromedp.NewContext(allocator)
	c.t.Cleanup(func() { quit(); free() })
	must.Do(c.t, chromedp.Do(ctx))
	return browser{c, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	must.Do(b.t, chromedp.Do(ctx, steps...))
}

func (b browser) try(script string) (string, error) {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[string]("(async () => String(await ("+script+")))()", chromedp.EvalAwaitPromise))
}

// eval gives the value of an expression as text.
func (b browser) eval(script string) string {
	b.t.Helper()
	value, err := b.try(script)
	must.Do(b.t, err)
	return value
}

// see waits until an element is visible with all the phrases, and returns its words.
func (b browser) see(selector string, phrases ...string) (words string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%s to say %q", selector, phrases), func(context.Context) error {
		text, err := b.try(fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join(' ')", selector))
		words = strings.Join(strings.Fields(text), " ")
		for _, phrase := range phrases {
			if err == nil && !strings.Contains(words, phrase) {
				err = fmt.Errorf("it says %q", words)
			}
		}
		return err
	})
	return words
}

// seeOnly waits until an element has one phrase and none of the others.
func (b browser) seeOnly(selector, phrase string, others ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%s not to say %q", selector, others), func(context.Context) error {
		words := b.see(selector, phrase)
		return lab.Unless(!slices.ContainsFunc(others, func(other string) bool { return strings.Contains(words, other) }), words)
	})
}

const tooWide = `[...document.querySelectorAll("html, .card")]
	.filter(e => e.scrollWidth > e.clientWidth).map(e => e.outerHTML.slice(0, 80))`

// brokenWords finds those that a line ends in the middle of, although they would fit on one. Only prose may break at a hyphen.
const brokenWords = `(() => {
	const broken = [], texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), range = new Range();
	for (let text; (text = texts.nextNode()); ) {
		if (text.parentElement.closest("code, svg, .unseen")) continue;
		const words = text.data.replace(/\S{40,}/g, path => " ".repeat(path.length));
		for (const word of words.matchAll(text.parentElement.closest("p, small, li, h3, .text, .purpose") ? /[^\s-]+/g : /\S+/g)) {
			range.setStart(text, word.index);
			range.setEnd(text, word.index + word[0].length);
			const tops = new Set([...range.getClientRects()].map(r => Math.round(r.top)));
			if (word[0].length < 24 && /^[\w().,:-]+$/.test(word[0]) && tops.size > 1) broken.push(word[0]);
		}
	}
	return broken;
})()`

// fits requires that at no width the page scrolls sideways or breaks a name. With SCREENSHOTS set to a directory, it saves each there.
func (b browser) fits(name string) {
	b.t.Helper()
	b.eval("document.querySelectorAll('details').forEach(d => d.open = true)")
	for _, width := range []int64{320, 900, 1280} {
		b.do(chromedp.EmulateViewport(width, 700))
		where := fmt.Sprintf("%s at %d px", name, width)
		equal(b.t, "what scrolls sideways in "+where, b.eval(tooWide), "")
		equal(b.t, "the broken words in "+where, b.eval(brokenWords), "")
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			must.Do(b.t, err, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d.png", strings.ReplaceAll(name, "/", "-"), width)), image, 0o644))
		}
	}
}

// dashboard opens a page of the admin's dashboard, and returns the address of the first.
func (c cluster) dashboard(path string) (browser, string) {
	c.t.Helper()
	b := c.browse()
	_, address, _ := c.ui("admin")
	b.do(chromedp.EmulateViewport(1280, 700), chromedp.Navigate(address+path))
	return b, address
}

// paste runs the command that the page offers with a phrase, in a shell that has no variables and is somewhere else.
func (b browser) paste(phrase string) result {
	b.t.Helper()
	b.see("code", phrase)
	line := b.eval(fmt.Sprintf("[...document.querySelectorAll('.line code')].map(e => e.textContent).find(line => line.includes(%q))", phrase))
	return b.runOutside("env", "-i", "-C", b.ScratchDir(), "AWS_EC2_METADATA_DISABLED=true", "/bin/sh", "-c", line+" --yes")
}

func (b browser) prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	must.Do(b.t, err)
}
