-- Rules count the calls that an app has approved itself, without reading the run's other events.
CREATE INDEX run_events_own_approvals ON run_events (run_id, tool) WHERE kind = 'approval' AND approved;
