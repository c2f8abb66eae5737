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
CREATE TABLE `memberships` (
	`pubkey` text NOT NULL,
	`channel_id` text NOT NULL,
	`role` text,
	`seq` integer NOT NULL,
	PRIMARY KEY(`pubkey`, `channel_id`)
);
--> statement-breakpoint
CREATE INDEX `owners_by_channel` ON `memberships` (`channel_id`) WHERE role = 'owner';--> statement-breakpoint
CREATE TABLE `personas` (
	`agent` text PRIMARY KEY NOT NULL,
	`persona` text NOT NULL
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
	`result` text,
	`error_message` text,
	`created_at` integer NOT NULL,
	`started_at` integer,
	`completed_at` integer
);
--> statement-breakpoint
CREATE UNIQUE INDEX `runs_id_unique` ON `runs` (`id`);--> statement-breakpoint
CREATE INDEX `runs_by_agent` ON `runs` (`agent`);--> statement-breakpoint
CREATE INDEX `runs_by_channel` ON `runs` (`channel_id`);--> statement-breakpoint
CREATE INDEX `runs_by_root` ON `runs` (`cause_root`);--> statement-breakpoint
CREATE INDEX `runs_by_starter` ON `runs` (`starter`,`created_at`) WHERE starter is not null;--> statement-breakpoint
CREATE TABLE `spent_signatures` (
	`sig` text PRIMARY KEY NOT NULL,
	`expires_at` integer NOT NULL
);
--> statement-breakpoint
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
CREATE INDEX `tokens_by_identity` ON `tokens` (`pubkey`);