package capacitytest

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// ASG serves the fleet as the Auto Scaling group [Name].
func (f *Fleet) ASG() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		action := r.FormValue("Action")
		fail := func(status int, code, message string) {
			w.WriteHeader(status)
			fmt.Fprintf(w, "<ErrorResponse><Error><Type>Sender</Type><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>", code, message)
		}
		switch f.refusal(r, strings.HasPrefix(action, "Update")) {
		case http.StatusTooManyRequests:
			fail(http.StatusBadRequest, "Throttling", "Rate exceeded")
			return
		case http.StatusForbidden:
			fail(http.StatusForbidden, "AccessDenied", "not authorized to perform: autoscaling:"+action)
			return
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		var result, mistake string
		switch {
		case action == "DescribeAutoScalingGroups":
			result = f.describeGroups(r)
		case r.FormValue("AutoScalingGroupName") != Name:
			mistake = "AutoScalingGroup name not found"
		case action == "DescribeScalingActivities" && f.stuck():
			result = "<Activities><member><StatusCode>Failed</StatusCode><StatusMessage>" + NoRoom + "</StatusMessage></member></Activities>"
		case action == "DescribeScalingActivities":
			result = "<Activities><member><StatusCode>Successful</StatusCode></member></Activities>"
		case action == "UpdateAutoScalingGroup":
			mistake = f.updateGroup(r)
		default:
			mistake = "unknown action"
		}
		if mistake != "" {
			fail(http.StatusBadRequest, "ValidationError", mistake)
			return
		}
		fmt.Fprintf(w, "<%sResponse><%[1]sResult>%s</%[1]sResult></%[1]sResponse>", action, result)
	})
}

// describeGroups has an empty first page, as any of AWS's lists may.
func (f *Fleet) describeGroups(r *http.Request) string {
	if r.FormValue("NextToken") == "" {
		return "<AutoScalingGroups/><NextToken>next</NextToken>"
	} else if r.FormValue("AutoScalingGroupNames.member.1") != Name {
		return "<AutoScalingGroups/>"
	}
	const instance = "<member><LifecycleState>%s</LifecycleState><HealthStatus>%s</HealthStatus></member>"
	ready := f.ready()
	instances := fmt.Sprintf(instance, "Terminating", "Healthy") + fmt.Sprintf(instance, "InService", "Unhealthy") +
		strings.Repeat(fmt.Sprintf(instance, "InService", "Healthy"), ready) + strings.Repeat(fmt.Sprintf(instance, "Pending", "Healthy"), len(f.readyAt)-ready)
	return fmt.Sprintf("<AutoScalingGroups><member><AutoScalingGroupName>%s</AutoScalingGroupName><MinSize>%d</MinSize><MaxSize>%d</MaxSize>"+
		"<DesiredCapacity>%d</DesiredCapacity><Instances>%s</Instances></member></AutoScalingGroups>", Name, f.size.Min, f.size.Max, f.size.Desired, instances)
}

func (f *Fleet) updateGroup(r *http.Request) (mistake string) {
	size := f.size
	for key, value := range map[string]*int{"MinSize": &size.Min, "MaxSize": &size.Max, "DesiredCapacity": &size.Desired} {
		if n, err := strconv.Atoi(r.FormValue(key)); err == nil {
			*value = n
		}
	}
	if size.Min > size.Max || (r.Form.Has("DesiredCapacity") && clamped(size) != size) {
		return fmt.Sprintf("Desired capacity:%d must be between the specified min size:%d and max size:%d", size.Desired, size.Min, size.Max)
	}
	f.set(clamped(size))
	return ""
}
