-- A car's lists are kept as feeds give them, with a bar between items. Parsing arrays took a third of writing details.
ALTER TABLE inventory.details
    ALTER features DROP DEFAULT, ALTER options DROP DEFAULT,
    ALTER photos TYPE text USING array_to_string(photos, '|'),
    ALTER features TYPE text USING array_to_string(features, '|'),
    ALTER options TYPE text USING array_to_string(options, '|'),
    ALTER features SET DEFAULT '', ALTER options SET DEFAULT '';

-- The default method of compression is several times slower, and a full reprice publishes hundreds of large messages.
DO $$
BEGIN
    ALTER TABLE inventory.details
        ALTER photos SET COMPRESSION lz4, ALTER features SET COMPRESSION lz4, ALTER options SET COMPRESSION lz4;
    ALTER TABLE queue.messages ALTER payload SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    -- This PostgreSQL was built without it.
END $$;
