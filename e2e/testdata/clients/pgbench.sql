begin;
insert into commits (client, n) values (current_setting('application_name'), :client_id);
commit;
