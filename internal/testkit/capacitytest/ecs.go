package capacitytest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

type ecsRequest struct {
	Cluster, Service, ResourceID, NextToken, TaskDefinition string
	Services, Tasks, ResourceIDs                            []string
	DesiredCount, MinCapacity, MaxCapacity                  *int
}

// tasksPerPage is also the most that can be described at once.
const tasksPerPage = 100

// ECS serves the fleet as the service [Name] of [Cluster], and as its target in Application
// Auto Scaling if it has bounds. Its first task has no health check, and the others have one.
func (f *Fleet) ECS() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, action, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		var request ecsRequest
		var reply, failure string
		switch refusal := f.refusal(r, action == "UpdateService" || action == "RegisterScalableTarget"); {
		case refusal == http.StatusTooManyRequests:
			failure, reply = "ThrottlingException", "Rate exceeded"
		case refusal == http.StatusForbidden:
			failure, reply = "AccessDeniedException", "not authorized to perform: "+action
		case json.NewDecoder(r.Body).Decode(&request) != nil:
			failure = "SerializationException"
		default:
			reply, failure = f.answerECS(action, request)
		}
		w.Header().Set("Content-Type", "application/x-amz-json-1.1")
		if failure != "" {
			w.WriteHeader(http.StatusBadRequest)
			reply = fmt.Sprintf(`{"__type":%q,"message":%q}`, failure, reply)
		}
		fmt.Fprint(w, reply)
	})
}

func (f *Fleet) answerECS(action string, r ecsRequest) (reply, failure string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	const resource = "service/" + Cluster + "/" + Name
	switch size := f.size; {
	case action == "DescribeScalableTargets" && r.NextToken == "":
		return `{"ScalableTargets":[],"NextToken":"next"}`, ""
	case action == "DescribeScalableTargets" && size.Bounded && slices.Contains(r.ResourceIDs, resource):
		return fmt.Sprintf(`{"ScalableTargets":[{"ResourceId":%q,"MinCapacity":%d,"MaxCapacity":%d}]}`, resource, size.Min, size.Max), ""
	case action == "DescribeScalableTargets":
		return `{"ScalableTargets":[]}`, ""
	case action == "RegisterScalableTarget":
		assign(&size.Min, r.MinCapacity)
		if assign(&size.Max, r.MaxCapacity); r.ResourceID != resource || !size.Bounded || size.Min > size.Max {
			return "not a target, or not a range", "ValidationException"
		}
		f.set(clamped(size))
		return "{}", ""
	case action == "DescribeTaskDefinition" && r.TaskDefinition == "checked":
		return `{"taskDefinition":{"containerDefinitions":[{"essential":true,"healthCheck":{"command":["CMD","true"]}}]}}`, ""
	case action == "DescribeTaskDefinition":
		return `{"taskDefinition":{"containerDefinitions":[{"essential":true},{"essential":false,"healthCheck":{"command":["CMD","true"]}}]}}`, ""
	case r.Cluster != Cluster:
		return "Cluster not found.", "ClusterNotFoundException"
	case action == "DescribeServices" && slices.Contains(r.Services, Name):
		event := "has reached a steady state."
		if f.stuck() {
			event = "was unable to place a task because " + NoRoom
		}
		return fmt.Sprintf(`{"services":[{"status":"ACTIVE","desiredCount":%d,"runningCount":%d,"events":[{"message":"(service web) %s"}]}]}`, size.Desired, len(f.readyAt), event), ""
	case action == "DescribeServices":
		return `{"services":[],"failures":[{"reason":"MISSING"}]}`, ""
	case action == "UpdateService" && r.Service == Name:
		assign(&size.Desired, r.DesiredCount)
		f.set(size)
		return "{}", ""
	case action == "ListTasks":
		return f.listTasks(r), ""
	case action == "DescribeTasks" && len(r.Tasks) > 0 && len(r.Tasks) <= tasksPerPage:
		return f.describeTasks(r), ""
	}
	return action, "InvalidParameterException"
}

func assign(to, from *int) {
	if from != nil {
		*to = *from
	}
}

func (f *Fleet) listTasks(r ecsRequest) string {
	first, _ := strconv.Atoi(r.NextToken)
	var tasks []string
	for i := first; i < min(first+tasksPerPage, len(f.readyAt)); i++ {
		tasks = append(tasks, fmt.Sprintf(`"%d"`, i))
	}
	next := ""
	if first+tasksPerPage < len(f.readyAt) {
		next = fmt.Sprintf(`,"nextToken":"%d"`, first+tasksPerPage)
	}
	return fmt.Sprintf(`{"taskArns":[%s]%s}`, strings.Join(tasks, ","), next)
}

func (f *Fleet) describeTasks(r ecsRequest) string {
	var tasks []string
	ready := f.ready()
	for _, task := range r.Tasks {
		status, health, definition := "RUNNING", "UNKNOWN", "checked"
		switch i, _ := strconv.Atoi(task); {
		case i == 0 && ready == 0:
			status, definition = "PENDING", "unchecked"
		case i == 0:
			definition = "unchecked"
		case i < ready:
			health = "HEALTHY"
		}
		tasks = append(tasks, fmt.Sprintf(`{"lastStatus":%q,"healthStatus":%q,"taskDefinitionArn":%q}`, status, health, definition))
	}
	return fmt.Sprintf(`{"tasks":[%s]}`, strings.Join(tasks, ","))
}
