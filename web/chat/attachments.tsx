import { useQuery } from '@tanstack/preact-query';
import { File } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useMemo } from 'preact/hooks';
import { downloadFile } from '../../client/files.ts';
import { type Attachment, isViewableImage } from '../../protocol/attachments.ts';
import { orThrow, session } from '../relay/calls.ts';
import { Button } from '../ui/button.tsx';
import { openDialog } from '../ui/dialog.tsx';
import { sizeOf } from '../ui/numbers.ts';

const LARGEST_PREVIEW = 10 * 1024 ** 2;
const DOWNLOAD_MS = 60_000;

/** By its hash, from this relay. Its `url` is the sender's word. */
async function fetchFile({ sha256 }: Attachment): Promise<Blob> {
  return orThrow(await downloadFile(orThrow(await session.ready()), sha256)).blob();
}

export function saveAs(name: string, content: Blob): void {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
}

function FileButton({ file }: { file: Attachment }): VNode {
  const name = file.name ?? 'File';
  return (
    <Button icon={File} title={`Download ${name}`} onClick={async () => saveAs(name, await fetchFile(file))}>
      <span class="clipped">{name}</span> {file.size !== null && <small>{sizeOf(file.size)}</small>}
    </Button>
  );
}

export function Picture({ file }: { file: Attachment }): VNode {
  const { data, error } = useQuery({
    queryKey: ['file', file.sha256],
    queryFn: () => fetchFile(file),
    staleTime: 'static',
    gcTime: 60_000,
  });
  const url = useMemo(() => data && URL.createObjectURL(data), [data]);
  useEffect(() => () => url && URL.revokeObjectURL(url), [url]);
  if (error) return <FileButton file={file} />;
  return url ? (
    <img class="picture" src={url} alt={file.name ?? 'Image'} />
  ) : (
    <span class="picture absent" role="img" aria-label="Loading an image" />
  );
}

function enlarge(file: Attachment): void {
  openDialog(
    file.name ?? 'Image',
    <div class="enlarged">
      <Picture file={file} />
      <FileButton file={file} />
    </div>,
  );
}

export const hasPreview = ({ type, size }: Attachment): boolean =>
  isViewableImage(type) && (size ?? 0) <= LARGEST_PREVIEW;

export function Attachments({ files }: { files: Attachment[] }): VNode {
  return (
    <div class="attachments">
      {files
        .toSorted((one, other) => Number(hasPreview(other)) - Number(hasPreview(one)))
        .map((file) =>
          hasPreview(file) ? (
            <button key={file.sha256} type="button" class="preview" onClick={() => enlarge(file)}>
              <Picture file={file} />
            </button>
          ) : (
            <FileButton key={file.sha256} file={file} />
          ),
        )}
    </div>
  );
}
