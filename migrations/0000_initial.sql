CREATE TABLE `audit` (
	`position` integer PRIMARY KEY NOT NULL,
	`id` text NOT NULL,
	`actor` text NOT NULL,
	`action` text NOT NULL,
	`subject` text,
	`detail` text,
	`created_at` integer NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `audit_id_unique` ON `audit` (`id`);--> statement-breakpoint
CREATE TABLE `chains` (
	`root` text PRIMARY KEY NOT NULL,
	`state` text NOT NULL,
	`stops` integer NOT NULL,
	`run_limit` integer,
	`first_held` text,
	`holders` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `channels` (
	`id` text PRIMARY KEY NOT NULL,
	`name_key` text NOT NULL,
	`channel_type` text NOT NULL,
	`visibility` text NOT NULL,
	`state` text NOT NULL,
	`seq` integer NOT NULL
);
--> statement-breakpoint
CREATE INDEX `channels_by_name` ON `channels` (`name_key`,`id`);--> statement-breakpoint
CREATE INDEX `open_channels` ON `channels` (`id`) WHERE visibility = 'open';--> statement-breakpoint
CREATE TABLE `dead_letters` (
	`id` text PRIMARY KEY NOT NULL,
	`received_at` integer NOT NULL
);
--> statement-breakpoint
CREATE INDEX `dead_letters_by_time` ON `dead_letters` (`received_at`);--> statement-breakpoint
CREATE TABLE `effects` (
	`id` text PRIMARY KEY NOT NULL,
	`effect` text NOT NULL,
	`tried_at` integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE `files` (
	`sha256` text NOT NULL,
	`uploader` text NOT NULL,
	`object` text NOT NULL,
	`name` text,
	`type` text NOT NULL,
	`size` integer NOT NULL,
	`uploaded` integer NOT NULL,
	PRIMARY KEY(`sha256`, `uploader`)
);
--> statement-breakpoint
CREATE TABLE `hosted_turns` (
	`position` integer PRIMARY KEY NOT NULL,
	`run_id` text NOT NULL,
	`agent` text NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `hosted_turns_run_id_unique` ON `hosted_turns` (`run_id`);--> statement-breakpoint
CREATE TABLE `hostings` (
	`agent` text PRIMARY KEY NOT NULL,
	`hosting` text NOT NULL,
	`sealed` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `identities` (
	`pubkey` text PRIMARY KEY NOT NULL,
	`name` text NOT NULL,
	`type` text NOT NULL,
	`owner` text,
	`scopes` text NOT NULL,
	`minted_by` text,
	`invite_id` text,
	`settings` text,
	`created_at` integer NOT NULL,
	`disabled_at` integer
);
--> statement-breakpoint
CREATE UNIQUE INDEX `identities_name_unique` ON `identities` (`name`);--> statement-breakpoint
CREATE INDEX `identities_by_owner` ON `identities` (`owner`);--> statement-breakpoint
CREATE INDEX `identities_by_invite` ON `identities` (`invite_id`);--> statement-breakpoint
CREATE TABLE `invites` (
	`invite_id` text PRIMARY KEY NOT NULL,
	`hash` text NOT NULL,
	`role` text NOT NULL,
	`created_by` text NOT NULL,
	`max_uses` integer NOT NULL,
	`expires_at` integer NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `invites_hash_unique` ON `invites` (`hash`);--> statement-breakpoint
CREATE TABLE `marked_objects` (
	`export_id` text NOT NULL,
	`object` text NOT NULL,
	PRIMARY KEY(`export_id`, `object`)
);
--> statement-breakpoint
CREATE TABLE `memberships` (
	`pubkey` text NOT NULL,
	`channel_id` text NOT NULL,
	`role` text,
	`seq` integer NOT NULL,
	PRIMARY KEY(`pubkey`, `channel_id`)
);
--> statement-breakpoint
CREATE INDEX `owners_by_channel` ON `memberships` (`channel_id`) WHERE role = 'owner';--> statement-breakpoint
CREATE TABLE `memories` (
	`agent` text NOT NULL,
	`channel_id` text NOT NULL,
	`path` text NOT NULL,
	`size` integer NOT NULL,
	`first_line` text NOT NULL,
	`updated_at` integer NOT NULL,
	`content` text NOT NULL,
	PRIMARY KEY(`agent`, `channel_id`, `path`)
);
--> statement-breakpoint
CREATE TABLE `personas` (
	`agent` text PRIMARY KEY NOT NULL,
	`persona` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `registration_count` (
	`id` integer PRIMARY KEY NOT NULL,
	`day` integer NOT NULL,
	`count` integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE `run_steps` (
	`run_id` text NOT NULL,
	`attempt` integer NOT NULL,
	`number` integer NOT NULL,
	`step` text NOT NULL,
	PRIMARY KEY(`run_id`, `attempt`, `number`)
);
--> statement-breakpoint
CREATE TABLE `runs` (
	`position` integer PRIMARY KEY NOT NULL,
	`id` text NOT NULL,
	`status` text NOT NULL,
	`outcome` text,
	`agent` text NOT NULL,
	`channel_id` text NOT NULL,
	`asker` text NOT NULL,
	`ask_event_id` text NOT NULL,
	`root_event_id` text NOT NULL,
	`answer_event_id` text,
	`asks` text NOT NULL,
	`status_text` text,
	`resumes_at` integer,
	`usage` text,
	`cause` text NOT NULL,
	`cause_root` text NOT NULL,
	`starter` text,
	`attempts` integer DEFAULT 0 NOT NULL,
	`turns` integer DEFAULT 1 NOT NULL,
	`result` text,
	`kind` text NOT NULL,
	`title` text,
	`parent_id` text,
	`continued_as` text,
	`runner` text,
	`workflow_id` text,
	`channels` text,
	`trace` text,
	`error_message` text,
	`created_at` integer NOT NULL,
	`started_at` integer,
	`completed_at` integer
);
--> statement-breakpoint
CREATE UNIQUE INDEX `runs_id_unique` ON `runs` (`id`);--> statement-breakpoint
CREATE INDEX `runs_by_agent` ON `runs` (`agent`);--> statement-breakpoint
CREATE INDEX `runs_by_channel` ON `runs` (`channel_id`);--> statement-breakpoint
CREATE INDEX `runs_by_workflow` ON `runs` (`workflow_id`) WHERE workflow_id is not null;--> statement-breakpoint
CREATE INDEX `pooled_runs` ON `runs` (`status`) WHERE runner is not null and status in ('queued', 'running');--> statement-breakpoint
CREATE INDEX `runs_by_status` ON `runs` (`status`) WHERE status != 'succeeded';--> statement-breakpoint
CREATE INDEX `scripts_by_author` ON `runs` (`kind`,`agent`) WHERE kind = 'script';--> statement-breakpoint
CREATE INDEX `failed_runs` ON `runs` (`completed_at`) WHERE status = 'failed';--> statement-breakpoint
CREATE INDEX `runs_by_parent` ON `runs` (`parent_id`) WHERE parent_id is not null;--> statement-breakpoint
CREATE INDEX `runs_by_root` ON `runs` (`cause_root`);--> statement-breakpoint
CREATE INDEX `runs_by_starter` ON `runs` (`starter`,`created_at`) WHERE starter is not null;--> statement-breakpoint
CREATE TABLE `secrets` (
	`owner` text NOT NULL,
	`name` text NOT NULL,
	`sealed` text NOT NULL,
	`hosts` text NOT NULL,
	`updated_at` integer NOT NULL,
	PRIMARY KEY(`owner`, `name`)
);
--> statement-breakpoint
CREATE TABLE `small_files` (
	`object` text PRIMARY KEY NOT NULL,
	`base64` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `spent_signatures` (
	`sig` text PRIMARY KEY NOT NULL,
	`expires_at` integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE `tasks` (
	`position` integer PRIMARY KEY NOT NULL,
	`id` text NOT NULL,
	`status` text NOT NULL,
	`title` text NOT NULL,
	`requester` text NOT NULL,
	`assignee` text NOT NULL,
	`assignee_identity` text NOT NULL,
	`origin` text NOT NULL,
	`cause` text NOT NULL,
	`lineage` text NOT NULL,
	`chain` text NOT NULL,
	`slot` text NOT NULL,
	`replies` text NOT NULL,
	`output_schema` text,
	`channel_id` text NOT NULL,
	`message_id` text NOT NULL,
	`result_message_id` text,
	`reason` text,
	`ended_by` text,
	`deadline_at` integer NOT NULL,
	`created_at` integer NOT NULL,
	`ended_at` integer
);
--> statement-breakpoint
CREATE UNIQUE INDEX `tasks_id_unique` ON `tasks` (`id`);--> statement-breakpoint
CREATE INDEX `open_tasks_by_requester` ON `tasks` (`requester`) WHERE status = 'open';--> statement-breakpoint
CREATE INDEX `open_tasks_by_assignee` ON `tasks` (`assignee`) WHERE status = 'open';--> statement-breakpoint
CREATE INDEX `tasks_by_requester` ON `tasks` (`requester`);--> statement-breakpoint
CREATE INDEX `tasks_by_assignee` ON `tasks` (`assignee`);--> statement-breakpoint
CREATE INDEX `tasks_by_status` ON `tasks` (`status`) WHERE status != 'done';--> statement-breakpoint
CREATE INDEX `tasks_by_root` ON `tasks` (cause ->> 'root');--> statement-breakpoint
CREATE INDEX `tasks_by_channel` ON `tasks` (`channel_id`);--> statement-breakpoint
CREATE INDEX `tasks_by_message` ON `tasks` (`channel_id`,`message_id`);--> statement-breakpoint
CREATE TABLE `tokens` (
	`id` text PRIMARY KEY NOT NULL,
	`hash` text NOT NULL,
	`pubkey` text NOT NULL,
	`scopes` text,
	`sealed_key` text,
	`created_at` integer NOT NULL,
	`revoked_at` integer
);
--> statement-breakpoint
CREATE UNIQUE INDEX `tokens_hash_unique` ON `tokens` (`hash`);--> statement-breakpoint
CREATE INDEX `tokens_by_identity` ON `tokens` (`pubkey`);--> statement-breakpoint
CREATE TABLE `transfers` (
	`kind` text PRIMARY KEY NOT NULL,
	`id` text NOT NULL,
	`steps` integer DEFAULT 0 NOT NULL,
	`is_complete` integer DEFAULT false NOT NULL,
	`touched_at` integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE `workflows` (
	`position` integer PRIMARY KEY NOT NULL,
	`id` text NOT NULL,
	`form` text NOT NULL,
	`author` text NOT NULL,
	`channel_id` text NOT NULL,
	`name` text NOT NULL,
	`source` text NOT NULL,
	`definition` text NOT NULL,
	`is_enabled` integer NOT NULL,
	`watched_id` text NOT NULL,
	`secret_hash` text,
	`scheduled_at` integer NOT NULL,
	`revision` integer NOT NULL,
	`created_at` integer NOT NULL,
	`updated_at` integer NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `workflows_id_unique` ON `workflows` (`id`);--> statement-breakpoint
CREATE INDEX `workflows_by_channel` ON `workflows` (`channel_id`);--> statement-breakpoint
CREATE INDEX `workflows_by_author` ON `workflows` (`author`);--> statement-breakpoint
CREATE INDEX `workflows_by_watch` ON `workflows` (`watched_id`);--> statement-breakpoint
CREATE INDEX `completion_watchers` ON `workflows` (`is_enabled`) WHERE definition ->> '$.trigger.on' = 'run_completed';